#include "runtime/feed/assignment.h"

#include <algorithm>
#include <map>
#include <set>

#include "formats/base/error.h"
#include "formats/base/escape.h"
#include "formats/base/paths.h"
#include "formats/base/suggest.h"
#include "formats/package/manifest_text.h"
#include "formats/package/strings.h"
#include "formats/tensor/convert.h"
#include "formats/tensor/text.h"

namespace mlpk::feed {
namespace {

Values words_of(std::string_view name) {
  Values words(1);
  for (const char c : lower_case(name)) {
    if (std::string_view(" _-./:").find(c) == std::string_view::npos) {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  std::ranges::sort(words);
  return words;
}

// "ids" and "input_ids", or "b_test" and "b".
bool resembles(std::string_view a, std::string_view b) {
  return std::ranges::includes(words_of(a), words_of(b)) || std::ranges::includes(words_of(b), words_of(a));
}

// As the numbers would be if they had been read together: integers only if all are.
Tensor joined_rows(std::vector<Tensor> parts) {
  const bool are_alike = std::ranges::count(parts, parts[0].dtype(), &Tensor::dtype) == std::ssize(parts);
  int64_t rows = 0;
  for (Tensor& part : parts) {
    if (!are_alike) part = convert(part, DType::F64, true).tensor;
    rows += part.shape()[0];
  }
  return concatenate(parts, 0, rows);
}

class Assigner {
 public:
  Assigner(const manifest::Function& function, Side side, const Reading& reading)
      : function_(function),
        ports_(side == Side::Inputs ? function.inputs : function.outputs),
        others_(side == Side::Inputs ? function.outputs : function.inputs),
        noun_(side == Side::Inputs ? "input" : "output"),
        reading_(reading),
        slots_(ports_.size()) {}

  void add(const std::string& argument) {
    // Names and paths may both hold '=', so the longest name of a port that fits decides.
    for (size_t at = argument.rfind('='); at != std::string::npos && at > 0;
         at = argument.rfind('=', at - 1)) {
      if (const auto index = find(argument.substr(0, at))) return add_named(*index, argument.substr(at + 1));
    }
    const size_t equals = argument.find('=');
    if (equals != std::string::npos && !path_exists(argument) && !is_literal(argument))
      refuse_name(argument.substr(0, equals), "");
    if (folder_exists(argument)) return add_folder(argument);
    const auto optional =
        std::ranges::find_if(ports_, [](const manifest::Port& port) { return port.fallback.has_value(); });
    const std::vector<Given> all = read_source(argument, {ports_.begin(), optional}, reading_);
    for (const Given& given : all) {
      const std::string& name = given.stored.name;
      if (const auto index = find(name)) {
        fill(*index, given);
      } else if (std::ranges::count(others_, name, &manifest::Port::name) > 0 && given.is_keyed) {
        continue;
      } else if (given.is_keyed) {
        refuse_name(name, " (from " + given.origin + ")");
      } else {
        unnamed_.push_back({given, all.size() == 1 && !is_literal(argument) ? path_stem(argument) : ""});
      }
    }
  }

  void add_text(const std::string& text) {
    const auto port = std::ranges::find_if(ports_, manifest::is_one_text);
    if (port == ports_.end())
      fail("--text is given, but {} takes no text\n  {}", quote(function_.name), signature());
    fill(port - ports_.begin(), {.stored = {"", text_tensor({1}, std::vector{text})}, .origin = "--text"});
  }

  std::vector<std::optional<Given>> finish() {
    std::erase_if(unnamed_, [&](const Unnamed& file) {
      const auto index = find_loosely(file.stem);
      if (!index || slots_[*index]) return false;
      fill(*index, file.given);
      return true;
    });
    std::map<size_t, const Unnamed*> by_order;
    for (const Unnamed& file : unnamed_) {
      const Given& given = file.given;
      const auto free = std::find(slots_.begin(), slots_.end(), std::nullopt);
      if (free == slots_.end()) {
        fail("{} is one {} too many: {} has {}\n  {}", given.origin, noun_, quote(function_.name),
             slots_.size(), signature());
      }
      fill(free - slots_.begin(), given);
      by_order[free - slots_.begin()] = &file;
    }
    refuse_crossed(by_order);
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (!slots_[i] && ports_[i].fallback) slots_[i] = {.stored = {"", fallback_of(ports_[i])}};
    }
    return std::move(slots_);
  }

 private:
  struct Unnamed {
    Given given;
    std::string stem;  // of a file with one tensor
  };

  std::optional<size_t> find_loosely(const std::string& stem) const {
    if (const auto exact = find(stem)) return exact;
    const auto is_alike = [&](const manifest::Port& port) {
      return loose_name(port.name) == loose_name(stem);
    };
    if (stem.empty() || std::ranges::count_if(ports_, is_alike) != 1) return std::nullopt;
    return std::ranges::find_if(ports_, is_alike) - ports_.begin();
  }

  bool suggests(const Unnamed& file, size_t index) const {
    return !file.stem.empty() &&
           (resembles(file.stem, ports_[index].name) || file.stem == fmt::format("{}_{}", noun_, index));
  }

  // The order decides only where the files' names do not speak against it.
  void refuse_crossed(const std::map<size_t, const Unnamed*>& by_order) const {
    for (const auto& [index, file] : by_order) {
      for (const auto& [other, rival] : by_order) {
        if (suggests(*file, index) || !suggests(*file, other) || suggests(*rival, other)) continue;
        fail("{0} would go to the {1} {2} by its place, but to {3} by its name\n  say which, as in {4}={0}",
             file->given.origin, noun_, quote(ports_[index].name), quote(ports_[other].name),
             printable(ports_[other].name));
      }
    }
  }

  std::string signature() const { return printable(manifest::signature_text(function_)); }

  std::optional<size_t> find(const std::string& name) const {
    const auto port = std::ranges::find(ports_, stored_name(name), &manifest::Port::name);
    return port == ports_.end() ? std::nullopt : std::optional<size_t>(port - ports_.begin());
  }

  [[noreturn]] void refuse_name(const std::string& name, const std::string& where) const {
    for (const manifest::State& state : function_.states) {
      if (state.input.name == name || state.output.name == name)
        fail("{}{} is state, which the instance keeps\n  {}", quote(name), where, signature());
    }
    const bool may_be_column = !where.empty() && ports_.size() == 1 && noun_ == "input";
    fail("{} has no {} {}{}{}{}", quote(function_.name), noun_, quote(name), where,
         suggest_ports(name, ports_, noun_ + "s"),
         may_be_column ? "\n  if it is a column of a table, build with --features and the columns' names"
                       : "");
  }

  // The file's only tensor or, where it holds several, the one of the port's name.
  void add_named(size_t index, const std::string& value) {
    const std::string& name = ports_[index].name;
    if (value.empty()) misuse("{}= lacks a file or a number", printable(name));
    if (const Values& labels = ports_[index].labels;
        ports_[index].fallback && !labels.empty() && !is_literal(value)) {
      if (!contains(labels, value))
        fail("{} cannot be {}{}", quote(name), quote(value), suggest_and_list(value, labels, "choices"));
      return fill(index, {Form::Literal,
                          {"", Tensor::from_ints(DType::I64, {},
                                                 Extents{std::ranges::find(labels, value) - labels.begin()})},
                          value});
    }
    const std::vector<Given> all = read_source(value, std::span(ports_).subspan(index, 1), reading_);
    Values names;
    for (const Given& given : all) {
      if (all.size() == 1 || given.stored.name == name) return fill(index, given);
      names.push_back(given.stored.name);
    }
    fail("{} has no array {}{}", value, quote(name), suggest_and_list(name, names, "arrays"));
  }

  // As -o DIR writes it, and as ONNX's test data is stored.
  void add_folder(const std::string& folder) {
    bool has_any = false;
    for (size_t index = 0; index < ports_.size(); ++index) {
      for (const std::string_view extension : {"npy", "pb"}) {
        const std::string path = fmt::format("{}/{}_{}.{}", folder, noun_, index, extension);
        if (!path_exists(path)) continue;
        add_named(index, path);
        has_any = true;
      }
    }
    if (!has_any)
      fail("{0} is a folder, and has no {1}_0.npy or {1}_0.pb\n  name one of its files", folder, noun_);
  }

  void fill(size_t index, const Given& given) {
    if (slots_[index]) fail("the {} {} is given twice", noun_, quote(ports_[index].name));
    slots_[index] = given;
  }

  const manifest::Function& function_;
  const std::vector<manifest::Port>& ports_;
  const std::vector<manifest::Port>& others_;
  std::string noun_;
  const Reading& reading_;
  std::vector<std::optional<Given>> slots_;
  std::vector<Unnamed> unnamed_;
};

}  // namespace

std::vector<std::optional<Given>> assign(const manifest::Function& function, Side side,
                                         const Values& arguments, const Reading& reading) {
  Assigner assigner(function, side, reading);
  if (reading.text && side == Side::Inputs) assigner.add_text(*reading.text);
  for (const std::string& argument : arguments) assigner.add(argument);
  std::vector<std::optional<Given>> slots = assigner.finish();
  if (side == Side::Outputs) read_whole(slots);
  return slots;
}

bool next_parts(std::vector<std::optional<Given>>& slots) {
  std::set<const Table*> moved;
  for (std::optional<Given>& slot : slots) {
    if (!slot || !slot->parts) continue;
    const auto& [table, rows, read] = *slot->parts;
    if (!moved.contains(table.get()) && !table->has_more()) {
      slot->parts.reset();
      continue;
    }
    if (moved.insert(table.get()).second) table->next_part(rows);
    slot->stored.tensor = read();
  }
  return !moved.empty();
}

void read_whole(std::vector<std::optional<Given>>& slots) {
  std::vector<std::vector<Tensor>> parts(slots.size());
  do {
    for (size_t i = 0; i < slots.size(); ++i) {
      if (slots[i] && slots[i]->parts) parts[i].push_back(slots[i]->stored.tensor);
    }
  } while (next_parts(slots));
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slots[i] && !parts[i].empty()) slots[i]->stored.tensor = joined_rows(std::move(parts[i]));
  }
}

}  // namespace mlpk::feed
