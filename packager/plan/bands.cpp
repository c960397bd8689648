#include "packager/plan/bands.h"

#include <algorithm>

#include "formats/base/checked.h"

namespace mlpk::plan {
namespace {

// Far beyond any image, and far from overflowing.
constexpr int64_t kMostLines = int64_t{1} << 24;

struct Draft {
  Strips::Band band;
  std::optional<LineLayout> layout;
  int64_t needed_from = 0;  // as `lead`, for the first line that a reader's next line takes
  bool is_written = false;
};

// Makes the band serve one more reader.
bool serve(Draft& draft, const Strips::Band& reader, const LineUse::Read& read, bool is_first) {
  const auto& [stride, before, span] = read.reach;
  Strips::Band& band = draft.band;
  if (std::max({stride, std::abs(before), span}) > kMostLines) return false;
  const int64_t pace = reader.pace * stride;
  const int64_t from = reader.lead * stride - before;
  const int64_t lead = from - stride + span;
  const int64_t back = reader.back * stride - before;
  if (draft.is_written || std::max({pace, std::abs(lead), std::abs(back)}) > kMostLines ||
      (!is_first && (band.pace != pace || draft.layout != read.layout)))
    return false;
  draft.layout = read.layout;
  band.pace = pace;
  band.lead = is_first ? lead : std::max(band.lead, lead);
  band.back = is_first ? back : std::min(band.back, back);
  draft.needed_from = is_first ? from : std::min(draft.needed_from, from);
  band.halo = std::max<int64_t>(band.lead - draft.needed_from, 0);
  return true;
}

}  // namespace

BandFinder::BandFinder(const Plan& plan, bool small_processor) : plan_(plan), lives_(outer_lifetimes(plan)) {
  for (const Step& step : plan.steps) {
    const auto* call = std::get_if<Call>(&step.action);
    uses_.push_back(call != nullptr ? line_use(*call, small_processor) : std::nullopt);
  }
}

// From the last step to the first, so that a band has met all its readers before its writers.
std::optional<Strips> BandFinder::find(int first, int last) const {
  std::set<int> written;
  for (int step = first; step <= last; ++step) written.insert(stage(step)->destinations[0].buffer);
  const int result = stage(last)->destinations[0].buffer;
  const LineUse& last_use = uses_[last].value();
  std::map<int, Draft> drafts = {{result, {{result, last_use.lines}}}};
  Strips strips{.images = last_use.images};
  for (int step = last; step >= first; --step) {
    const LineUse& use = uses_[step].value();
    const int buffer = stage(step)->destinations[0].buffer;
    if (!drafts.contains(buffer) || use.images != strips.images) return std::nullopt;
    Draft& own = drafts.at(buffer);
    if (buffer != result) {
      const bool is_inner = plan_.buffers[buffer].kind == Buffer::Kind::Arena &&
                            lives_[buffer].first >= first && lives_[buffer].last <= last;
      if (!is_inner || !use.layout || use.layout != own.layout) return std::nullopt;
      own.band = {buffer,        use.lines,     use.layout->line_bytes, own.band.pace,
                  own.band.lead, own.band.back, own.band.halo};
    }
    if (use.lines != own.band.lines) return std::nullopt;
    if (!std::exchange(own.is_written, true)) strips.bands.insert(strips.bands.begin(), own.band);
    for (const LineUse::Read& read : use.reads) {
      if (!written.contains(read.buffer)) continue;
      const auto [draft, is_first] = drafts.try_emplace(read.buffer);
      if (!read.layout || !serve(draft->second, own.band, read, is_first)) return std::nullopt;
    }
  }
  return strips;
}

int64_t new_lines(const Strips::Band& band, int64_t height) {
  return std::min(band.pace * height, band.lines.upper());
}

int64_t band_bytes(const Strips::Band& band, int64_t height) {
  return checked_mul(band.halo + band.pace * height, band.line_bytes.upper());
}

int64_t lines_to_fill(const Strips& strips) {
  int64_t lines = 0;
  for (const Strips::Band& band : strips.bands)
    lines = std::max(lines, ceil_div(band.lead - band.back, band.pace));
  return lines;
}

}  // namespace mlpk::plan
