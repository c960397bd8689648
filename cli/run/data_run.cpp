#include "cli/run/data_run.h"

#include <algorithm>

#include "cli/console.h"
#include "cli/run/output_files.h"
#include "formats/base/error.h"
#include "formats/base/escape.h"
#include "formats/base/paths.h"
#include "formats/base/suggest.h"
#include "formats/data/labels.h"
#include "formats/package/strings.h"
#include "formats/tensor/text.h"
#include "formats/value/json.h"
#include "runtime/feed/feed.h"

namespace mlpk::cli {
namespace {

constexpr int64_t kDefaultTop = 5;

void check_chosen(const manifest::Function& function, const Values& chosen) {
  const Values names = names_of(function.outputs);
  for (const std::string& name : chosen) {
    if (std::ranges::count(names, stored_name(name)) == 0)
      fail("{} has no output {}{}", quote(function.name), quote(name),
           suggest_and_list(name, names, "outputs"));
  }
}

// `given` is FILE or NAME=FILE, and either part may hold a "=". A folder of inputs has no file in common with
// one of outputs.
void refuse_replacing(const std::string& given, const std::string& output, std::string_view reader) {
  const bool is_folder = names_a_folder(output);
  size_t start = 0;
  do {
    const std::string path = given.substr(start);
    const bool is_in_folder =
        is_folder && path_stem(path).starts_with("output_") && is_same_file(folder_of(path), output);
    const bool is_same = is_same_file(path, output) && (reader != "-i" || !folder_exists(path));
    if (is_same || is_in_folder)
      misuse("-o would replace {}, which {} reads\n  choose another", path, reader);
    start = given.find('=', start) + 1;
  } while (start != 0);
}

}  // namespace

DataRun::DataRun(const DataArguments& arguments, bool timed, const Value& package)
    : arguments_(arguments),
      timed_(timed),
      reading_(parse_reading(arguments.reading)),
      tolerance_(parse_tolerance(arguments.expect)),
      outputs_{feed::Results(arguments.output.value_or("/dev/null"))} {
  reading_.text = arguments.text.text;
  if (arguments.format) check_choice(*arguments.format, "--format", {"npy", "pb"});
  if (arguments.format && !(arguments.output && names_a_folder(*arguments.output)))
    misuse("--format is for the files of -o DIR, which is missing");
  if (const Value& output = arguments.output) {
    for (const std::string& given : arguments.expect.files) refuse_replacing(given, *output, "--expect");
    for (const std::string& given : arguments.inputs) refuse_replacing(given, *output, "-i");
    if (arguments.labels) refuse_replacing(*arguments.labels, *output, "--labels");
    if (package) refuse_replacing(*package, *output, "the command");
  }
  // Where the result is sound, --sample-rate is its rate too.
  if (const auto every = reading_.preprocessing.find(std::string(kEveryInput));
      every != reading_.preprocessing.end()) {
    sample_rate_ = every->second.sample_rate;
    reading_.gives_sound = path_extension(arguments.output.value_or("")) == ".wav";
  }
  if (arguments.labels) ranking_.count = kDefaultTop;
  if (arguments.top) ranking_.count = parse_integer(*arguments.top, "--top", 1, 1'000'000);
}

void DataRun::choose_outputs(const manifest::Function& function) {
  shown_ = {.name = function.name};
  for (size_t i = 0; i < function.outputs.size(); ++i) {
    if (!arguments_.only.empty() &&
        std::ranges::count(arguments_.only, function.outputs[i].name, stored_name) == 0)
      continue;
    shown_.outputs.push_back(function.outputs[i]);
    outputs_.positions.push_back(i);
  }
}

feed::Tensors DataRun::run(const manifest::Function& whole, const feed::Callee& callee, Report& report) {
  const manifest::Function function = without_text_bytes(whole);
  check_chosen(function, arguments_.only);
  const Bytes labels = arguments_.labels ? map_file(*arguments_.labels) : Bytes();
  const Expected expected = read_expected(function, arguments_.expect.files, reading_);
  Values inputs = inputs_for(arguments_.text);
  inputs.insert(inputs.end(), arguments_.inputs.begin(), arguments_.inputs.end());
  const feed::Fed fed = feed::run(whole, {inputs, reading_, timed_, arguments_.reset, arguments_.split_rows},
                                  callee, outputs_.all);
  if (timed_ && fed.has_more_calls) note("the times are those of the first batch");

  picture_ = fed.picture;
  if (!sample_rate_) sample_rate_ = fed.sample_rate;
  choose_outputs(function);
  if (arguments_.labels)
    ranking_.labels = read_labels(labels.text(), *arguments_.labels, class_counts(outputs_.whole()), note);
  const auto is_raw = [](const manifest::Port& port) { return port.picture || is_one_text(port); };
  if (!timed_ && ranking_.count == 0 && std::ranges::any_of(whole.inputs, is_raw) &&
      !shown_.outputs.empty() && !shown_.outputs[0].labels.empty())
    ranking_.count = kDefaultTop;
  if (only_prints() && shown_.outputs.size() == 1 && is_one_text(shown_.outputs[0])) {
    for (const std::string& text : strings_of(outputs_.whole()[0])) report.text += for_output(text) + "\n";
  } else if (!timed_ || ranking_.count > 0) {
    if (arguments_.json) report.fields.add("outputs", outputs_json(shown_, outputs_, ranking_));
    if (!arguments_.json) report.text += outputs_text(shown_, outputs_, ranking_);
  }
  if (!expected.empty()) {
    const Verdict comparison =
        compare(function, outputs_.all.whole(), expected, tolerance_, reading_, picture_);
    report.text += comparison.text;
    report.fields.add("comparison", comparison.json);
    differing_ = comparison.differing;
  }
  return fed.first_inputs;
}

void DataRun::finish(const Report& report) const {
  if (arguments_.output)
    write_outputs(
        shown_, outputs_,
        {*arguments_.output, arguments_.format.value_or("npy"), ranking_.labels, picture_, sample_rate_});
  print(arguments_.json ? value::print_json(report.fields) : report.text);
  if (!differing_.empty()) {
    throw Difference(
        fmt::format("{} {} not as expected\n  --tolerance, --atol and --rtol say how much is allowed",
                    joined(differing_), differing_.size() == 1 ? "is" : "are"));
  }
}

}  // namespace mlpk::cli
