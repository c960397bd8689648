#include "packager/import/translation.h"

#include <set>

#include "formats/base/lists.h"
#include "formats/base/unsupported.h"
#include "packager/import/states.h"

namespace mlpk::import {

TranslationBase::TranslationBase(const Options& given, Budget& file_budget)
    : options(given),
      budget(file_budget),
      builder(graph, [&file_budget] { file_budget.spend_on_graph(); }),
      known(budget.start(graph, options.constants)),
      data_sizes(builder, known, options.bounds) {
  builder.may_stretch = options.may_stretch;
}

bool TranslationBase::attempt(const std::function<void()>& build,
                              const std::function<std::string()>& subject) {
  try {
    build();
    return true;
  } catch (const OverLimit&) {
    throw;
  } catch (const Error& error) {
    problems.push_back({(subject ? subject() + ": " : "") + error.what(),
                        dynamic_cast<const Unsupported*>(&error) != nullptr});
    budget.spend_on_bytes(problems.back().text.size());
    return false;
  } catch (const Blocked&) {
    return false;
  }
}

void TranslationBase::return_to(const Mark& mark) {
  problems.resize(mark.problems);
  notes.resize(mark.notes);
  graph.signature.symbols.resize(mark.symbols);
  checked.clear();
}

ir::Graph TranslationBase::finish(const std::string& model, const std::function<void()>& import) {
  try {
    import();
    if (problems.empty()) connect_states(builder, options.states);
    if (problems.empty()) generator.finish(builder);
  } catch (const Error& error) {
    problems.push_back({error.what()});
  } catch (const Blocked&) {
    MLPK_ASSERT(!problems.empty());
  }
  std::set<std::string> noted;
  for (const std::string& note : notes) {
    if (options.note && noted.insert(note).second) options.note(note);
  }
  refuse_problems(model, mapped<std::string>(problems, &Problem::text));
  return std::move(graph);
}

void refuse_problems(const std::string& model, const std::vector<std::string>& problems) {
  constexpr size_t kMostShown = 1000;
  std::set<std::string> seen;
  std::string text;
  for (const std::string& problem : problems) {
    // The last may say why the import ended.
    if (!seen.insert(problem).second || (seen.size() > kMostShown && &problem != &problems.back())) continue;
    text += "\n  ";
    for (const char letter : problem) text += letter == '\n' ? "\n  " : std::string(1, letter);
  }
  if (seen.size() > kMostShown + 1)
    text += fmt::format("\n  and more: there are {} problems in all", seen.size());
  if (!problems.empty()) fail("{} cannot be compiled{}", model, text);
}

}  // namespace mlpk::import
