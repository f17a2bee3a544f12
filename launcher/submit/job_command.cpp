#include "launcher/submit/job_command.hpp"

#include <format>

#include "launcher/submit/macros.hpp"
#include "rank_mapper/text.hpp"

namespace muster::submit {
namespace {

using classad::Ad;

/// $$(Attribute), $$(Attribute:default) or $$([expression]), without its $$( and ).
std::string late_value(std::string_view body, const Ad& proc, const Ad& host) {
  if (body == "DOLLARDOLLAR") return "$$";
  const bool is_expression = body.starts_with('[');
  const size_t colon = is_expression ? std::string_view::npos : body.find(':');
  const classad::Value value =
      is_expression
          ? proc.evaluate(classad::Expression::parse(body.substr(1, body.size() - 2), classad::Escapes::kQuoteOnly),
                          &host)
          : host.value(body.substr(0, colon), &proc);
  if (!value.is_undefined() && !value.is_error()) return value.plain_text();
  if (colon != std::string_view::npos) return std::string(body.substr(colon + 1));
  throw InputError(std::format("$$({}) is {} on host {}; give it a default, as in $$(NAME:default)", body, value.text(),
                               host.string("Machine").value_or("?")));
}

class Filler {
 public:
  Filler(const Ad& proc, int node, const Ad* host) : proc_(proc), node_(node), host_(host) {}

  std::string fill(std::string text) const {
    text = with_node(std::move(text), node_);
    for (size_t start = 0; host_ != nullptr && (start = text.find("$$(", start)) != std::string::npos;) {
      const bool is_expression = text[start + 3] == '[';
      size_t close = text.find(is_expression ? "])" : ")", start);
      if (close == std::string::npos) break;
      if (is_expression) ++close;
      const std::string value = late_value(std::string_view(text).substr(start + 3, close - start - 3), proc_, *host_);
      text.replace(start, close + 1 - start, value);
      start += value.size();
      if (text.size() > 2 * kMaxValueBytes) throw InputError("the job's $$() macros expand to more than 2 MiB");
    }
    return text;
  }

  std::string attribute(std::string_view name) const { return fill(proc_.string(name).value_or("")); }

  std::string file(std::string_view name, std::string_view folder) const {
    const std::string path = attribute(name);
    return path.empty() || path == "/dev/null" ? "" : absolute_path(folder, path);
  }

  std::vector<std::string> arguments() const {
    std::vector<std::string> found = split_words(attribute("Arguments"));
    if (!found.empty()) return found;
    const std::string plain = attribute("Args");
    for (const std::string_view word : words(plain)) found.emplace_back(word);
    return found;
  }

 private:
  const Ad& proc_;
  int node_;
  const Ad* host_;
};

}  // namespace

std::string with_node(std::string text, int64_t node) {
  if (!text.contains(kNodeMark)) return text;
  return replace_all(text, kNodeMark, std::to_string(node));
}

NodeCommand node_command(const Ad& proc, int node, const Ad* host) {
  const Filler filler(proc, node, host);
  NodeCommand command;
  command.folder = filler.attribute("Iwd");
  command.arguments = filler.arguments();
  command.arguments.insert(command.arguments.begin(), filler.file("Cmd", command.folder));
  command.input = filler.file("In", command.folder);
  command.output = filler.file("Out", command.folder);
  command.error = filler.file("Err", command.folder);
  command.transfer_input = filler.attribute("TransferInput");
  if (proc.string("TransferOutput")) command.transfer_output = filler.attribute("TransferOutput");
  command.output_remaps = filler.attribute("TransferOutputRemaps");

  command.environment = split_variables(proc.string("MusterBaseEnvironment").value_or(""));
  const std::optional<std::string> listed = proc.string("MusterChosenVariables");
  const std::vector<std::string> names = split_words(listed.value_or(""));
  const std::set<std::string> chosen(names.begin(), names.end());
  for (const auto& [name, value] : split_variables(proc.string("Environment").value_or(""))) {
    const bool is_chosen = !listed || chosen.contains(name);
    command.environment[name] = is_chosen ? filler.fill(value) : value;
    if (is_chosen) command.chosen_variables.push_back(name);
  }
  return command;
}

std::optional<StarterCall> starter_call(const Ad& proc, const Ad* host) {
  if (!proc.string("MusterStarter")) return std::nullopt;
  StarterCall call{.arguments = split_words(proc.string("MusterStarterOptions").value_or("")),
                   .prefix = proc.string("MusterStarterPrefix").value_or("")};
  for (std::string& argument : Filler(proc, 0, host).arguments()) call.arguments.push_back(std::move(argument));
  if (const std::optional<int64_t> ranks = proc.integer("MusterRanksPerSlot"))
    call.ranks_per_slot = static_cast<int>(*ranks);
  return call;
}

}  // namespace muster::submit
