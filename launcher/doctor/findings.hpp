// From the hosts' facts to what the user should do. No I/O.
#pragma once

#include <string>
#include <vector>

#include "launcher/doctor/facts.hpp"

namespace muster::doctor {

struct Finding {
  enum class Weight { kFine, kWarning, kProblem };
  Weight weight = Weight::kFine;
  std::string text;
};

struct Examined {
  /// As the user or the pool names it.
  std::string name;
  Facts facts;
};

struct Question {
  /// The folder that the marker is in. Empty if none could be made.
  std::string folder;
  std::string program;
};

std::vector<Finding> judge(const std::vector<Examined>& hosts, const Question& question);

}  // namespace muster::doctor
