// What the importers of all formats share while they make one function.
//
// A node that cannot be compiled becomes a Problem, and import goes on, so that one run lists all that it
// can.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <set>
#include "formats/base/error.h"
#include "packager/eval/known.h"
#include "packager/import/budget.h"
#include "packager/import/data_sizes.h"
#include "packager/import/generator.h"
#include "packager/import/import.h"

namespace mlpk::import {

using ir::Affine;
using ir::Axes;
using ir::Builder;
using ir::Dim;
using ir::Fn;
using ir::Ints;
using ir::Reduction;
using ir::Shape;
using ir::Value;
using ir::Values;

// Thrown for what cannot be built because of a Problem that is already recorded.
class Blocked : public std::exception {};

struct Problem {
  std::string text;
  bool unsupported = false;
};

// A format's importer adds its model to this.
struct TranslationBase {
  TranslationBase(const Options& given, Budget& file_budget);

  // Whether `build` succeeds. Its Error becomes a Problem, of what `subject` describes if there is one,
  // unless it ends all work.
  bool attempt(const std::function<void()>& build, const std::function<std::string()>& subject = {});

  // A point to return to after trying something in a region that is then thrown away.
  struct Mark {
    size_t problems = 0;
    size_t notes = 0;
    size_t symbols = 0;
  };
  Mark mark() const { return {problems.size(), notes.size(), graph.signature.symbols.size()}; }
  void return_to(const Mark& mark);

  // Runs the whole import, connects the state and passes the notes on. Fails with all problems, naming
  // `model`.
  ir::Graph finish(const std::string& model, const std::function<void()>& import);

  const Options& options;
  Budget& budget;
  ir::Graph graph;
  ir::Builder builder;
  eval::Known known;
  DataSizes data_sizes;
  Generator generator;
  std::vector<Problem> problems;
  std::set<const void*> checked;  // parts of the model whose problems are among them
  std::vector<std::string> notes;
  std::map<std::string, std::string> symbol_flags;  // by free symbol: the flag that would fix its size
};

// Fails if there is any problem. Each is listed once, in order, with its further lines indented below it.
void refuse_problems(const std::string& model, const std::vector<std::string>& problems);

}  // namespace mlpk::import
