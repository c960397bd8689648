// The expressions inside a template's tags. Each becomes a function of the variables.
#pragma once

#include <string_view>

#include "packager/chat/value.h"

namespace mlpk::chat {

struct Scope {
  Map variables;
  const Scope* outer = nullptr;

  Value find(const std::string& name) const;
};

using Expression = std::function<Value(const Scope&)>;

// Reads from the start of a text, and skips the white space before each token.
class Reader {
 public:
  explicit Reader(std::string_view text) : rest(text) {}

  bool is_at(std::string_view token);  // a word only as a whole
  bool take(std::string_view token);
  void expect(std::string_view token);
  std::string name();

  Expression expression();
  Expression condition();  // the same without `if` and `else` at its top

  [[noreturn]] void refuse() const;

  // Counts a level of nesting while it lives.
  class Level {
   public:
    explicit Level(int& depth);
    ~Level() { --depth_; }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;

   private:
    int& depth_;
  };

  std::string_view rest;
  int depth = 0;
  int signs = 0;  // that have been taken in this tag, with its keywords

 private:
  using ArgumentList = std::function<Arguments(const Scope&)>;

  Expression binary(size_t level);
  Expression negation();
  Expression filtered();
  Expression with_postfixes(Expression value);
  Expression subscripted(const Expression& value);
  Expression primary();
  Expression map_literal();
  std::string string_literal();
  std::vector<Expression> list_until(std::string_view end);
  ArgumentList arguments();
};

}  // namespace mlpk::chat
