#include "packager/chat/expression.h"

#include <array>
#include <charconv>
#include <deque>

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/chat/library.h"
#include "packager/prelude/mlpk_utf8.h"

namespace mlpk::chat {
namespace {

constexpr int kDeepest = 400;
constexpr int kMostSigns = 4096;  // chains within chains make an expression that deep
constexpr size_t kLongestName = 256;

// From the loosest. `not` binds between the second and the third.
constexpr auto kSigns =
    std::to_array<std::string_view>({"or", "and", "== != <= >= < > in not", "+ -", "~", "* // %"});

bool is_word_letter(char c) { return std::isalnum(static_cast<uint8_t>(c)) != 0 || c == '_'; }

Expression constant(const Value& value) {
  return [value](const Scope&) { return value; };
}

// Copies of the result share it, so that an expression is not copied into each that holds it.
Expression shared(Expression expression) {
  return [own = std::make_shared<const Expression>(std::move(expression))](const Scope& scope) {
    static thread_local int running = 0;
    const Reader::Level level(running);
    Value value = (*own)(scope);
    spend(1 + (value.as<std::string>() != nullptr ? value.string().size() : 0));
    return value;
  };
}

Expression list_of(const std::vector<Expression>& items) {
  return shared([items](const Scope& scope) {
    return make_list(mapped<Value>(items, [&](const Expression& item) { return item(scope); }));
  });
}

}  // namespace

Value Scope::find(const std::string& name) const {
  const auto found = variables.find(name);
  spend(1);
  return found != variables.end() ? copy_of(found->second) : outer != nullptr ? outer->find(name) : Value();
}

Reader::Level::Level(int& depth) : depth_(depth) {
  if (depth == kDeepest) fail("it nests more than {} deep", kDeepest);
  ++depth;
}

void Reader::refuse() const {
  constexpr size_t kShown = 30;
  fail("{} is not understood", rest.empty() ? "its end" : quote(rest.substr(0, kShown)));
}

bool Reader::is_at(std::string_view token) {
  rest.remove_prefix(std::min(rest.find_first_not_of(" \t\n\r"), rest.size()));
  if (!rest.starts_with(token)) return false;
  const std::string_view after = rest.substr(token.size());
  if (token.empty() || after.empty()) return true;
  // Neither a part of a word, nor of the end of a tag, nor of ==.
  if (token == "-" || token == "+") return !after.starts_with("}}") && !after.starts_with("%}");
  return is_word_letter(token.back())
             ? !is_word_letter(after[0])
             : !(token == "%" && after[0] == '}') && !(token == "=" && after[0] == '=');
}

bool Reader::take(std::string_view token) {
  if (!is_at(token)) return false;
  if (++signs > kMostSigns) fail("it has a tag with more than {} signs and keywords", kMostSigns);
  rest.remove_prefix(token.size());
  return true;
}

void Reader::expect(std::string_view token) {
  if (!take(token)) refuse();
}

std::string Reader::name() {
  is_at("");
  const std::string word(rest.begin(), std::ranges::find_if_not(rest, is_word_letter));
  if (word.empty()) refuse();
  if (word.size() > kLongestName) fail("it has a name of more than {} bytes", kLongestName);
  rest.remove_prefix(word.size());
  return word;
}

Expression Reader::expression() {
  const Level level(depth);
  Expression value = condition();
  if (!take("if")) return value;
  const Expression test = condition();
  const Expression otherwise = take("else") ? expression() : constant({});
  return shared([=](const Scope& scope) { return test(scope).is_true() ? value(scope) : otherwise(scope); });
}

Expression Reader::condition() { return binary(0); }

Expression Reader::negation() {
  if (!take("not")) return binary(2);
  const Level level(depth);
  return shared([value = negation()](const Scope& scope) { return Value{!value(scope).is_true()}; });
}

Expression Reader::binary(size_t level) {
  const auto operand = [&] {
    return level == 1 ? negation() : level + 1 < kSigns.size() ? binary(level + 1) : filtered();
  };
  const std::vector<std::string_view> signs = split(kSigns[level], " ");
  Expression left = operand();
  for (std::deque<Level> chain;; chain.emplace_back(depth)) {
    const auto found = std::ranges::find_if(signs, [&](std::string_view sign) { return is_at(sign); });
    if (found == signs.end()) return left;
    if (level == 2 && !chain.empty()) refuse();  // Python would compare each neighbouring pair
    const std::string_view sign = *found;
    take(sign);
    if (sign == "not") expect("in");
    left = shared([left, sign, right = operand()](const Scope& scope) {
      Value first = left(scope);
      if (sign == "or" || sign == "and") return first.is_true() == (sign == "or") ? first : right(scope);
      return sign == "not" ? Value{!operate("in", first, right(scope)).is_true()}
                           : operate(sign, first, right(scope));
    });
  }
}

Expression Reader::filtered() {
  const bool is_negative = take("-");
  Expression value = with_postfixes(primary());
  if (is_negative)
    value = shared([value](const Scope& scope) { return operate("-", {int64_t{0}}, value(scope)); });
  for (std::deque<Level> chain;; chain.emplace_back(depth)) {
    const bool is_test = take("is");
    if (!is_test && !take("|")) return value;
    const bool is_negated = is_test && take("not");
    const std::string word = name();
    ArgumentList given = [](const Scope&) { return Arguments(); };
    if (take("(")) {
      given = arguments();
    } else if (is_test && (word == "equalto" || word == "eq" || word == "ne" || word == "in")) {
      given = [other = with_postfixes(primary())](const Scope& scope) { return Arguments{{other(scope)}}; };
    }
    value = shared([=](const Scope& scope) {
      return is_test ? Value{apply_test(word, value(scope), given(scope)) != is_negated}
                     : apply_filter(word, value(scope), given(scope));
    });
  }
}

Reader::ArgumentList Reader::arguments() {
  std::vector<std::pair<std::string, Expression>> all;
  while (!take(")")) {
    const std::string_view start = rest;
    std::string key = !rest.empty() && is_word_letter(rest[0]) ? name() : "";
    if (key.empty() || !take("=")) {
      key.clear();
      rest = start;
    }
    all.emplace_back(key, expression());
    if (!is_at(")")) expect(",");
  }
  return [all](const Scope& scope) {
    spend(16 * all.size());
    Arguments given;
    for (const auto& [key, value] : all)
      (key.empty() ? given.in_order.emplace_back() : given.by_name[key]) = value(scope);
    return given;
  };
}

Expression Reader::subscripted(const Expression& value) {
  std::vector<Expression> parts;
  do {
    parts.push_back(is_at(":") || is_at("]") ? constant({}) : expression());
  } while (parts.size() < 3 && take(":"));
  expect("]");
  if (parts.size() == 1)
    return shared([=](const Scope& scope) { return subscript(value(scope), parts[0](scope)); });
  parts.resize(3, constant({}));
  return shared([=](const Scope& scope) {
    return slice(value(scope), parts[0](scope), parts[1](scope), parts[2](scope));
  });
}

Expression Reader::with_postfixes(Expression value) {
  for (std::deque<Level> chain;; chain.emplace_back(depth)) {
    if (take("[")) {
      value = subscripted(value);
    } else if (!take(".")) {
      return value;
    } else if (const std::string word = name(); take("(")) {
      value = shared([=, given = arguments()](const Scope& scope) {
        return call_method(word, value(scope), given(scope));
      });
    } else {
      const std::optional<int32_t> index = parse_all<int32_t>(word);
      value = shared([=](const Scope& scope) {
        return subscript(value(scope), index ? Value{int64_t{*index}} : Value{word});
      });
    }
  }
}

std::string Reader::string_literal() {
  constexpr std::string_view kEscapes = "ntr\\'\"";
  const char mark = rest[0];
  std::string text;
  for (rest.remove_prefix(1); !rest.starts_with(mark); rest.remove_prefix(1)) {
    if (rest.size() < 2) refuse();
    uint16_t point = 0;
    if (const size_t escape = kEscapes.find(rest[1]); rest[0] == '\\' && escape != std::string_view::npos) {
      text += "\n\t\r\\'\""[escape];
      rest.remove_prefix(1);
    } else if (rest.starts_with("\\u") && rest.size() > 6 &&
               std::from_chars(&rest[2], &rest[6], point, 16).ptr == &rest[6]) {
      std::array<uint8_t, 4> bytes{};
      text.append(bytes.begin(), bytes.begin() + mlpk_utf8_put(point, bytes.data()));
      rest.remove_prefix(5);
    } else if (rest[0] == '\\' && contains(std::string_view("abfvxuUN01234567\n"), rest[1])) {
      refuse();
    } else {
      text += rest[0];
    }
  }
  rest.remove_prefix(1);
  return is_at("'") || is_at("\"") ? (Level(depth), text + string_literal()) : text;
}

std::vector<Expression> Reader::list_until(std::string_view end) {
  std::vector<Expression> items;
  while (!take(end)) {
    items.push_back(expression());
    if (!is_at(end)) expect(",");
  }
  return items;
}

Expression Reader::map_literal() {
  std::vector<std::pair<Expression, Expression>> members;
  while (!take("}")) {
    const Expression key = expression();
    expect(":");
    members.emplace_back(key, expression());
    if (!is_at("}")) expect(",");
  }
  return shared([members](const Scope& scope) {
    spend(16 * members.size());
    Map map;
    for (const auto& [key, value] : members) map[key(scope).string()] = value(scope);
    return make_map(std::move(map));
  });
}

Expression Reader::primary() {
  if (is_at("'") || is_at("\"")) return shared(constant({string_literal()}));
  if (take("[")) return list_of(list_until("]"));
  if (take("{")) return map_literal();
  if (take("(")) {
    Expression first = expression();
    if (take(")")) return first;
    expect(",");
    std::vector<Expression> items = list_until(")");
    items.insert(items.begin(), first);
    return list_of(items);
  }
  const std::string word = name();
  if (const std::optional<int32_t> number = parse_all<int32_t>(word)) return constant({int64_t{*number}});
  if (std::isdigit(static_cast<uint8_t>(word[0])) != 0) refuse();
  if (word == "none" || word == "None") return constant({None()});
  if (word == "true" || word == "True" || word == "false" || word == "False")
    return constant({word.size() == 4});
  if (!take("(")) return shared([word](const Scope& scope) { return scope.find(word); });
  return shared([word, given = arguments()](const Scope& scope) {
    const Value function = scope.find(word);
    const auto* callable = function.as<std::shared_ptr<const Callable>>();
    if (callable == nullptr) fail("it calls {}, which is not supported", quote(word));
    return (**callable)(given(scope));
  });
}

}  // namespace mlpk::chat
