#include <algorithm>
#include <cctype>
#include <format>
#include <utility>

#include "launcher/command_line/draft.hpp"
#include "launcher/command_line/mca.hpp"
#include "launcher/command_line/mpirun_options.hpp"
#include "rank_mapper/input_error.hpp"
#include "rank_mapper/lines.hpp"
#include "rank_mapper/text.hpp"

namespace muster::command_line {
namespace {

using Words = std::span<const std::string>;

const MpirunOption* find_in(std::span<const MpirunOption> options, std::string_view name) {
  const auto found = std::ranges::find_if(options, [&](const auto& option) { return option.about.is_called(name); });
  return found == options.end() ? nullptr : &*found;
}

[[noreturn]] void refuse(std::string_view typed, std::string_view name) {
  if (const MpirunOption* refused = find_in(refused_options(), name)) {
    throw InputError(std::format("{} cannot be honoured: {}", typed, refused->about.help));
  }
  // "-np4" and "-n4".
  const size_t digits = name.find_last_not_of("0123456789") + 1;
  if (digits < name.size() && find_in(honoured_options(), name.substr(0, digits)) != nullptr) {
    throw InputError(
        std::format("unknown option {}: did you mean -{} {}?", typed, name.substr(0, digits), name.substr(digits)));
  }
  std::vector<std::string_view> known;
  for (const auto options : {honoured_options(), noted_options()}) {
    for (const MpirunOption& option : options) {
      std::ranges::transform(words(option.about.names), std::back_inserter(known), usage::without_dashes);
    }
  }
  const auto meant = name.size() > 1 ? closest_word(name, known) : std::nullopt;
  throw InputError(std::format("unknown option {}: {}", typed,
                               meant ? std::format("did you mean {}{}?", typed.starts_with("--") ? "--" : "-", *meant)
                                     : "'mpirun --help' lists the options"));
}

/// Splits a line of an app file at spaces. Quotes keep a word together, and a word that starts with # ends the line.
std::vector<std::string> split_words(std::string_view line) {
  std::vector<std::string> found;
  while (!(line = trim(line)).empty() && line.front() != '#') {
    std::string& word = found.emplace_back();
    while (!line.empty() && std::isspace(static_cast<unsigned char>(line.front())) == 0) {
      const bool quoted = line.front() == '"' || line.front() == '\'';
      const size_t last = quoted ? line.find(line.front(), 1) : 0;
      if (last == std::string_view::npos) throw InputError(std::format("the quote {} is never closed", line.front()));
      word += quoted ? line.substr(1, last - 1) : line.substr(0, 1);
      line.remove_prefix(last + 1);
    }
  }
  return found;
}

class Parser {
 public:
  explicit Parser(Draft& draft) : draft_(draft) {}

  void read(Words rest) {
    while (!rest.empty() && draft_.request.reply.empty()) {
      if (rest.front() == ":") {
        draft_.programs.emplace_back();
        rest = rest.subspan(1);
      } else if (rest.front().starts_with('-') && rest.front() != "--") {
        read_option(rest);
      } else {
        if (rest.front() == "--") rest = rest.subspan(1);
        const auto end = std::ranges::find(rest, ":");
        draft_.program().arguments.assign(rest.begin(), end);
        rest = Words(end, rest.end());
      }
    }
  }

  void read_app_file() {
    if (!app_file_ || !draft_.request.reply.empty()) return;
    const Setting file = *app_file_;
    if (draft_.programs.size() > 1 || !draft_.program().arguments.empty()) {
      throw InputError(std::format("{} names the programs, so the command line cannot name one too", file.source));
    }
    // What the command line said of its program holds for all of the file's.
    for (auto& [name, value] : std::exchange(draft_.program().variables, {})) draft_.job.variables[name] = value;
    if (!draft_.program().folder.empty()) draft_.job.folder = draft_.program().folder;
    const std::optional<int> ranks = draft_.program().ranks;
    std::string text;
    blame(file.source, [&] { text = draft_.read_file(file.value); });
    for_each_line(text, file.value, [&](std::string_view line) {
      const std::vector<std::string> line_words = split_words(line);
      if (!draft_.program().arguments.empty() && line_words.front() != ":")
        draft_.programs.emplace_back().ranks = ranks;
      read(line_words);
    });
    if (draft_.programs.front().arguments.empty()) throw InputError(std::format("{} names no program", file.value));
  }

 private:
  void read_option(Words& rest) {
    const std::string_view word = rest.front();
    rest = rest.subspan(1);
    const size_t equals = word.find('=');
    Typed typed{word.substr(0, equals)};
    const std::string_view name = usage::without_dashes(typed.option);
    const MpirunOption* option = find_in(honoured_options(), name);
    if (option == nullptr) option = find_in(noted_options(), name);
    if (option == nullptr) refuse(typed.option, name);
    if (!draft_.dialect) draft_.dialect = option->dialect;

    const auto take = [&]() -> std::string_view {
      if (rest.empty())
        throw InputError(
            std::format("{} needs {}", typed.option, option->value_count() == 1 ? "a value" : "a name and a value"));
      return std::exchange(rest, rest.subspan(1)).front();
    };
    if (option->value_count() > 0) {
      typed.value = equals == std::string_view::npos ? take() : word.substr(equals + 1);
    } else if (equals != std::string_view::npos) {
      throw InputError(std::format("{} takes no value", typed.option));
    }
    if (const size_t inner = typed.value.find('='); option->value_count() == 2 && inner != std::string_view::npos) {
      typed.second_value = typed.value.substr(inner + 1);
      typed.value = typed.value.substr(0, inner);
    } else if (option->value_count() == 2) {
      typed.second_value = take();
    }
    apply(*option, typed);
  }

  void apply(const MpirunOption& option, const Typed& typed) {
    if (option.apply != nullptr) {
      blame(option.value_count() == 2 ? std::format("{} {}", typed.option, typed.value) : std::string(typed.option),
            [&] { option.apply(draft_, typed); });
    } else if (find_in(noted_options(), usage::without_dashes(typed.option)) != nullptr) {
      draft_.note_no_effect(typed.option, option.about.help);
    } else if (app_file_) {
      throw InputError(std::format("{}: a job can have only one app file, and has {}", typed.option, app_file_->value));
    } else {
      app_file_ = typed.setting();
    }
  }

  Draft& draft_;
  std::optional<Setting> app_file_;
};

Dialect dialect_of_caller(const Draft& draft) {
  const std::string_view starter = draft.caller.starter;
  const bool hydra = starter.ends_with(".mpich") || starter.ends_with(".hydra") ||
                     starter.substr(starter.rfind('/') + 1).starts_with("mp1script") ||
                     (draft.default_host_file && draft.default_host_file->source.starts_with("HYDRA"));
  return hydra ? Dialect::kHydra : Dialect::kOpenMpi;
}

Draft read_line(Words arguments, Draft draft, const std::map<std::string, Setting>& mca_file) {
  for (const auto& [name, parameter] : mca_file) apply_inherited_mca(draft, parameter, name);
  apply_steering_variables(draft);
  Parser parser(draft);
  parser.read(arguments);
  parser.read_app_file();
  if (!draft.dialect) draft.dialect = dialect_of_caller(draft);
  return draft;
}

}  // namespace

LaunchRequest parse_mpirun(std::span<const std::string> arguments, const Caller& caller) {
  Draft draft = read_line(arguments, Draft(caller), {});
  // The file yields to the line, and only the line says whether the file is meant.
  const auto mca_file =
      draft.dialect == Dialect::kOpenMpi ? users_mca_file(caller.environment) : std::map<std::string, Setting>();
  if (mca_file.empty()) return finish(std::move(draft));
  Draft again(caller);
  again.files_read = std::move(draft.files_read);
  return finish(read_line(arguments, std::move(again), mca_file));
}

}  // namespace muster::command_line
