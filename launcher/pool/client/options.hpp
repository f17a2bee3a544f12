// The command lines of the pool's commands. As in HTCondor's tools, one dash is as good as two.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace muster::pool {

struct Option {
  enum class Takes { kNothing, kValue, kWords };
  /// Without dashes, its usual spelling first: "long l".
  std::string_view names;
  /// kWords: all up to the next option. Such an option may have letters after a colon, as in -af:jh.
  Takes takes = Takes::kNothing;
};

class Options {
 public:
  /// Throws an InputError that names the option and gives `usage`.
  Options(std::span<const std::string> arguments, std::vector<Option> known, std::string usage);

  bool has(std::string_view name) const { return given_.contains(name); }
  std::vector<std::string> values(std::string_view name) const;
  /// The last one given.
  std::optional<std::string> value(std::string_view name) const;
  const std::string& letters() const { return letters_; }
  /// The arguments that are not options, of which there must be so many.
  const std::vector<std::string>& operands(size_t least, size_t most = SIZE_MAX) const;

  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  const Option& find(std::span<const Option> known, std::string_view spelling) const;

  std::string usage_;
  std::map<std::string_view, std::vector<std::string>> given_;
  std::vector<std::string> operands_;
  std::string letters_;
};

}  // namespace muster::pool
