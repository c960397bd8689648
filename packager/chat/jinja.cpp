#include "packager/chat/jinja.h"

#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "packager/chat/expression.h"
#include "packager/chat/library.h"

namespace mlpk::chat {
namespace {

enum class Flow : uint8_t { Next, Continue, Break };
using Statement = std::function<Flow(Scope&, std::string& out)>;
using Names = std::vector<std::string>;

constexpr size_t kLongestTemplate = 1 << 20;
constexpr std::string_view kSpaces = " \t\n\r";

// The blocks and branches that are running within each other.
thread_local int running = 0;

void assign(const Names& names, const Value& value, Scope& scope) {
  const List parts = names.size() == 1 ? List{value} : value.items();
  if (parts.size() != names.size())
    fail("it unpacks {} into {}", counted(parts.size(), "value"), counted(names.size(), "name"));
  for (size_t i = 0; i < names.size(); ++i) scope.variables[names[i]] = parts[i];
}

Value loop_variable(const List& items, int64_t i) {
  const int64_t size = std::ssize(items);
  return make_map({{"index", {i + 1}},
                   {"index0", {i}},
                   {"revindex", {size - i}},
                   {"revindex0", {size - i - 1}},
                   {"first", {i == 0}},
                   {"last", {i == size - 1}},
                   {"length", {size}},
                   {"previtem", i > 0 ? items[i - 1] : Value()},
                   {"nextitem", i + 1 < size ? items[i + 1] : Value()}});
}

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text), start_(text.data()) {}

  // Stops within a tag that starts with one of `ends`, or if there are none, at the end of the text.
  Statement block(const Names& ends) {
    const Reader::Level level(in_.depth);
    const auto all = std::make_shared<std::vector<Statement>>();
    while (true) {
      const char kind = read_text(*all);
      if (kind == 0 && !ends.empty()) fail("it lacks {{% {} %}}", ends.back());
      if (kind == 0 ||
          (kind == '%' && std::ranges::any_of(ends, [&](const std::string& end) { return in_.is_at(end); })))
        break;
      all->push_back(kind == '%' ? statement() : kind == '{' ? printed() : comment());
    }
    return [all](Scope& scope, std::string& out) {
      const Reader::Level inner(running);
      Flow flow = Flow::Next;
      for (auto next = all->begin(); next != all->end() && flow == Flow::Next; ++next)
        flow = (*next)(scope, out);
      return flow;
    };
  }

 private:
  static Statement jump(Flow flow) {
    return [flow](Scope&, std::string&) { return flow; };
  }

  // Up to and with the next tag's opening, whose second character it gives.
  char read_text(std::vector<Statement>& all) {
    std::string_view& rest = in_.rest;
    size_t open = rest.find('{');
    while (open != std::string_view::npos && rest.substr(open + 1, 1).find_first_of("{%#") != 0)
      open = rest.find('{', open + 1);
    const bool starts_line = rest.data() == start_ || rest.data()[-1] == '\n';
    std::string_view text = rest.substr(0, open);
    rest.remove_prefix(text.size());
    const char kind = rest.empty() ? '\0' : rest[1];
    const char control = rest.size() > 2 && (rest[2] == '-' || rest[2] == '+') ? rest[2] : '\0';
    if (kind != 0) rest.remove_prefix(control != 0 ? 3 : 2);
    in_.signs = 0;
    const size_t indent = text.find_last_not_of(control == '-' ? kSpaces : " \t") + 1;
    if (control == '-' || (control == 0 && (kind == '%' || kind == '#') &&
                           (indent == 0 ? starts_line : text[indent - 1] == '\n')))
      text = text.substr(0, indent);
    all.emplace_back([own = std::string(text)](Scope&, std::string& out) {
      spend(1 + own.size());
      out += own;
      return Flow::Next;
    });
    return kind;
  }

  void close(const std::string& end = "%}") {
    in_.signs = 0;
    if (in_.take("-" + end)) {
      in_.is_at("");
    } else if (!in_.take("+" + end)) {
      in_.expect(end);
      if (end != "}}" && in_.rest.starts_with('\n')) in_.rest.remove_prefix(1);
    }
  }

  Statement last_block(const std::string& end) {
    Statement body = block({end});
    in_.expect(end);
    close();
    return body;
  }

  Statement comment() {
    const size_t end = in_.rest.find("#}");
    if (end == std::string_view::npos) in_.refuse();
    in_.rest.remove_prefix(end > 0 && in_.rest[end - 1] == '-' ? end - 1 : end);
    close("#}");
    return jump(Flow::Next);
  }

  Statement printed() {
    const Expression value = in_.expression();
    close("}}");
    return [value](Scope& scope, std::string& out) {
      out += value(scope).text();
      return Flow::Next;
    };
  }

  Statement statement() {
    if (in_.take("if")) return branch();
    if (in_.take("for")) return loop();
    if (in_.take("set")) return assignment();
    if (in_.take("macro")) return macro();
    const std::string word = in_.name();
    if (word != "generation" && word != "break" && word != "continue")
      fail("it has the tag {}, which is not supported there", quote(word));
    close();
    return word == "generation" ? last_block("endgeneration")
                                : jump(word == "break" ? Flow::Break : Flow::Continue);
  }

  // With the tag that ends it.
  Statement otherwise(const std::string& end) {
    const bool has_else = in_.take("else");
    if (!has_else) in_.expect(end);
    close();
    return has_else ? last_block(end) : jump(Flow::Next);
  }

  Statement branch() {
    const Reader::Level level(in_.depth);
    const Expression test = in_.expression();
    close();
    const Statement then = block({"elif", "else", "endif"});
    return [test, then, rest = in_.take("elif") ? branch() : otherwise("endif")](Scope& scope,
                                                                                 std::string& out) {
      const Reader::Level inner(running);
      return (test(scope).is_true() ? then : rest)(scope, out);
    };
  }

  Names targets() {
    Names names = {in_.name()};
    while (in_.take(",")) names.push_back(in_.name());
    return names;
  }

  Statement loop() {
    const Names names = targets();
    in_.expect("in");
    const Expression source = in_.condition();
    const Expression filter = in_.take("if") ? in_.expression() : Expression();
    close();
    const Statement body = block({"else", "endfor"});
    return [=, empty = otherwise("endfor")](Scope& scope, std::string& out) {
      const auto scope_of = [&](const Value& item) {
        Scope inner{.outer = &scope};
        assign(names, item, inner);
        return inner;
      };
      List items = source(scope).items();
      if (filter) std::erase_if(items, [&](const Value& item) { return !filter(scope_of(item)).is_true(); });
      for (int64_t i = 0; i < std::ssize(items); ++i) {
        Scope inner = scope_of(items[i]);
        inner.variables["loop"] = loop_variable(items, i);
        if (body(inner, out) == Flow::Break) break;
      }
      return items.empty() ? empty(scope, out) : Flow::Next;
    };
  }

  static Value captured(const Statement& body, Scope scope) {
    std::string text;
    body(scope, text);
    return {text};
  }

  Statement assignment() {
    const Names names = targets();
    const std::string member = in_.take(".") ? in_.name() : "";
    Expression value = in_.take("=") ? in_.expression() : Expression();
    close();
    if (!value)
      value = [body = last_block("endset")](const Scope& scope) { return captured(body, {.outer = &scope}); };
    return [=](Scope& scope, std::string&) {
      const Value result = value(scope);
      const Value owner = scope.find(names[0]);
      const auto* map = owner.as<std::shared_ptr<Map>>();
      if (member.empty()) {
        assign(names, result, scope);
      } else if (map == nullptr || !owner.is_namespace) {
        fail("it sets a member of {}, which is no namespace", quote(names[0]));
      } else {
        (**map)[member] = held(result);
      }
      return Flow::Next;
    };
  }

  // It sees the template's own variables, and not its caller's.
  Statement macro() {
    const std::string name = in_.name();
    std::vector<std::pair<std::string, Expression>> parameters;
    for (in_.expect("("); !in_.take(")"); in_.take(",")) {
      const std::string parameter = in_.name();
      parameters.emplace_back(parameter, in_.take("=") ? in_.expression() : Expression());
    }
    close();
    return [=, body = last_block("endmacro")](Scope& scope, std::string&) {
      const Scope* top = &scope;
      while (top->outer != nullptr) top = top->outer;
      spend(16 * parameters.size());
      scope.variables[name] = make_callable([=](const Arguments& given) {
        Scope inner{.outer = top};
        for (size_t i = 0; i < parameters.size(); ++i) {
          const auto& [parameter, usual] = parameters[i];
          spend(16);
          inner.variables[parameter] =
              given.get(i, parameter).is_defined() || !usual ? given.get(i, parameter) : usual(inner);
        }
        return captured(body, std::move(inner));
      });
      return Flow::Next;
    };
  }

  Reader in_;
  const char* start_;
};

}  // namespace

Template parse_template(std::string_view text) {
  if (text.size() > kLongestTemplate) fail("it has more than {} bytes", kLongestTemplate);
  if (text.ends_with('\n')) text.remove_suffix(1);
  return [body = Parser(text).block({})](Map variables) {
    renew_budget();
    variables.merge(global_functions());
    Scope scope{std::move(variables)};
    std::string out;
    body(scope, out);
    return out;
  };
}

}  // namespace mlpk::chat
