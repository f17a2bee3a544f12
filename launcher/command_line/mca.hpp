// Open MPI's MCA parameters. Most are for the MPI library, but some steer mpirun itself and so are options in disguise.
#pragma once

#include <string>
#include <string_view>

#include "launcher/command_line/draft.hpp"

namespace muster::command_line {

/// Honours, notes or refuses a parameter of mpirun's own, and passes any other to the ranks as PREFIX_MCA_NAME.
void apply_mca(Draft& draft, const Setting& parameter, std::string_view name, std::string_view prefix);

/// Honours the caller's variables that would steer mpirun or Hydra. Call it first, so that options override them.
void apply_steering_variables(Draft& draft);

/// The parameters in ~/.openmpi/mca-params.conf, by name.
std::map<std::string, Setting> users_mca_file(const Variables& environment);

/// One from that file or from a variable. The ranks read those themselves, so only what steers mpirun has an effect.
void apply_inherited_mca(Draft& draft, const Setting& parameter, std::string_view name);

}  // namespace muster::command_line
