// $ENV(), $INT(), $Fnx() and their kin.
#include <algorithm>
#include <array>
#include <cstdio>
#include <format>
#include <random>

#include "launcher/classad/node.hpp"
#include "launcher/submit/macros.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {
namespace {

using classad::Value;

bool is_path_function(std::string_view name) {
  return name.starts_with('F') && name.find_first_not_of("fpdnxbqauw", 1) == std::string_view::npos;
}

/// The user's format reaches printf only as one checked conversion, with the type that suits it.
std::optional<std::string> format_value(std::string_view format, const Value& value) {
  const size_t start = format.find('%');
  const size_t end = format.find_first_not_of("-+ #0123456789.l", start + 1);
  if (start == std::string_view::npos || end == std::string_view::npos) return std::nullopt;
  if (format.find('%', end) != std::string_view::npos) return std::nullopt;
  std::string conversion(format.substr(start, end - start));
  std::erase(conversion, 'l');
  const char type = format[end];
  for (const std::string_view number : words(conversion, "%-+ #.")) {
    if (parse_integer(number).value_or(100) >= 100) return std::nullopt;
  }
  std::array<char, 512> number{};
  std::string text;
  if (type == 's' && conversion == "%") {
    text = value.plain_text();
  } else if (value.real() && std::string_view("diuxXo").contains(type)) {
    std::snprintf(number.data(), number.size(), (conversion + "ll" + type).c_str(),
                  static_cast<long long>(*value.integer()));
  } else if (value.real() && std::string_view("eEfFgG").contains(type)) {
    std::snprintf(number.data(), number.size(), (conversion + type).c_str(), *value.real());
  } else {
    return std::nullopt;
  }
  return std::format("{}{}{}{}", format.substr(0, start), text, number.data(), format.substr(end + 1));
}

std::string_view last_folders(std::string_view folder, ptrdiff_t count) {
  size_t start = folder.size();
  for (; count > 0 && start > 1; --count) start = folder.rfind('/', start - 2) + 1;
  return folder.substr(count > 0 ? 0 : start);
}

std::string path_parts(std::string_view letters, std::string path, std::string_view working_folder) {
  const auto has = [&](char letter) { return letters.contains(letter); };
  if (path.size() > 1 && path.front() == '"' && path.back() == '"') path = path.substr(1, path.size() - 2);
  if (has('f')) path = absolute_path(working_folder, path);
  const std::string_view file = file_name_of(path);
  const size_t dot = std::min(file.rfind('.'), file.size());
  std::string parts;
  if (has('p') || has('d')) {
    parts = has('d') ? last_folders(folder_of(path), std::ranges::count(letters, 'd')) : folder_of(path);
    if (has('b') && !has('n') && !has('x') && parts.ends_with('/')) parts.pop_back();
  }
  if (has('n')) parts += file.substr(0, dot);
  if (has('x')) parts += file.substr(has('b') && !has('n') && dot < file.size() ? dot + 1 : dot);
  if (letters.find_first_of("pdnx") == std::string_view::npos) parts = path;
  if (has('w')) std::ranges::replace(parts, '/', '\\');
  if (has('u')) std::ranges::replace(parts, '\\', '/');
  return has('q') ? std::format("{0}{1}{0}", has('a') ? '\'' : '"', parts) : parts;
}

std::string substring(const std::string& text, int64_t start, int64_t length) {
  classad::Ad arguments;
  arguments.set_string("Text", text);
  arguments.set_integer("Start", start);
  arguments.set_integer("Length", length);
  static const classad::Expression kCall = classad::Expression::parse("substr(Text, Start, Length)");
  return arguments.evaluate(kCall).plain_text();
}

std::vector<std::string_view> split_arguments(std::string_view body) {
  std::vector<std::string_view> arguments = split(body, ',');
  for (std::string_view& argument : arguments) argument = trim(argument);
  return arguments;
}

}  // namespace

Value constant_value(std::string_view text) {
  if (const std::optional<int64_t> plain = parse_integer(text)) return Value::of_integer(*plain);
  try {
    return classad::Ad().evaluate(classad::Expression::parse(text, classad::Escapes::kQuoteOnly));
  } catch (const classad::SyntaxError&) {
    return Value::error();
  }
}

bool Macros::is_function(std::string_view name) {
  constexpr std::array kNames = {"ENV",    "INT",      "REAL",    "STRING",        "EVAL",          "SUBSTR",
                                 "CHOICE", "BASENAME", "DIRNAME", "RANDOM_CHOICE", "RANDOM_INTEGER"};
  return is_path_function(name) || std::ranges::contains(kNames, name);
}

std::string Macros::operand(std::string_view text) {
  const Definition* definition = find(text);
  if (definition == nullptr) return std::string(text);
  std::string value;
  append_value(value, *definition);
  return value;
}

int64_t Macros::integer_operand(std::string_view text, const Use& use) {
  const std::string value = operand(text);
  const std::optional<int64_t> number = constant_value(value).integer();
  if (!number) use.fail(std::format("${}() needs a number, but got {}", use.function, shown(value)));
  return *number;
}

std::string Macros::environment_variable(std::string_view body, const Use& use) {
  const size_t colon = body.find(':');
  const std::string name(body.substr(0, colon));
  if (const auto found = environment_.find(name); found != environment_.end()) return found->second;
  if (colon != std::string_view::npos) return std::string(body.substr(colon + 1));
  // Where it is merely passed on, HTCondor's stand-in may well do no harm.
  if (!use.owner.is_attribute() && find_command(use.owner.name) != find_command("environment")) {
    use.fail(std::format("the environment variable {0} is not set; set it, or write $ENV({0}:default)", name));
  }
  notes_.add(use.owner.line.message(std::format("{0} is not set, so $ENV({0}) is the word UNDEFINED", name)));
  return "UNDEFINED";
}

std::string Macros::choice(std::span<const std::string_view> arguments, const Use& use) {
  const int64_t index = integer_operand(arguments[0], use);
  const std::string named_list = arguments.size() == 2 ? operand(arguments[1]) : "";
  const std::vector<std::string_view> items =
      arguments.size() == 2 ? split_arguments(named_list) : std::vector(arguments.begin() + 1, arguments.end());
  if (index < 0 || index >= std::ssize(items)) {
    use.fail(
        std::format("$CHOICE() has {}, counted from 0, and no item {}", count_of(std::ssize(items), "item"), index));
  }
  return std::string(items[index]);
}

std::string Macros::random(std::span<const std::string_view> arguments, const Use& use) {
  thread_local std::mt19937_64 generator(std::random_device{}());
  const auto up_to = [](uint64_t last) { return std::uniform_int_distribution<uint64_t>(0, last)(generator); };
  varied_ = true;
  if (use.function == "RANDOM_CHOICE") {
    const std::string named_list = arguments.size() == 1 ? operand(arguments[0]) : "";
    const std::vector<std::string_view> items =
        arguments.size() == 1 ? split_arguments(named_list) : std::vector(arguments.begin(), arguments.end());
    return std::string(items[up_to(items.size() - 1)]);
  }
  const int64_t low = integer_operand(arguments[0], use);
  const int64_t high = integer_operand(arguments.size() > 1 ? arguments[1] : "", use);
  const int64_t step = arguments.size() > 2 ? integer_operand(arguments[2], use) : 1;
  if (high < low || step < 1) use.fail("$RANDOM_INTEGER() needs a lowest value, a highest, and a step above 0");
  const auto base = static_cast<uint64_t>(low);
  return std::to_string(static_cast<int64_t>(base + up_to((high - base) / step) * step));
}

std::string Macros::call(const Use& use) {
  const std::string_view function = use.function;
  const std::string body = expanded(use.body, use.owner);
  if (function == "ENV") return environment_variable(body, use);
  if (is_path_function(function)) return path_parts(function.substr(1), operand(trim(body)), folder_);
  if (function == "EVAL") return constant_value(operand(trim(body))).plain_text();
  const std::vector<std::string_view> arguments = split_arguments(body);
  if (function == "CHOICE") return choice(arguments, use);
  if (function.starts_with("RANDOM")) return random(arguments, use);
  const bool has_format = arguments.size() > 1 && arguments.back().contains('%');
  const bool is_formatter = function == "INT" || function == "REAL" || function == "STRING";
  const std::string_view formatted = trim(std::string_view(body).substr(0, has_format ? body.rfind(',') : body.size()));
  const std::string subject = operand(is_formatter ? formatted : arguments[0]);
  if (subject.contains(kNodeMark)) {
    use.fail(std::format("${}() cannot work on $(Node), which is not known until the job runs", function));
  }
  if (function == "DIRNAME") return std::string(folder_of(subject));
  if (function == "BASENAME") {
    std::string_view name = file_name_of(subject);
    if (arguments.size() > 1 && name.ends_with(arguments[1])) name.remove_suffix(arguments[1].size());
    return std::string(name);
  }
  if (function == "SUBSTR") {
    return substring(subject, integer_operand(arguments.size() > 1 ? arguments[1] : "", use),
                     arguments.size() > 2 ? integer_operand(arguments[2], use) : std::ssize(subject));
  }
  Value value = constant_value(subject);
  if (function == "STRING" && !value.is_string()) value = Value::of_string(subject);
  if (function != "STRING" && !value.real())
    use.fail(std::format("${}() needs a number, but got {}", function, shown(subject)));
  const std::string_view usual = function == "INT" ? "%d" : function == "REAL" ? "%.16G" : "%s";
  const std::optional<std::string> text = format_value(has_format ? arguments.back() : usual, value);
  if (!text) use.fail(shown(arguments.back()) + " is not a format with one conversion, such as %03d or %.2f");
  return *text;
}

}  // namespace muster::submit
