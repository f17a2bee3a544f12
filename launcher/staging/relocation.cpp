#include "launcher/staging/relocation.hpp"

#include <algorithm>

#include "launcher/staging/paths.hpp"

namespace muster::staging {
namespace {

const std::string& work_folder(const NodeFiles& files, const Workplace& place) {
  return place.in_scratch ? place.scratch : files.folder;
}

void add_variable(mpi::Program& program, const std::string& name, const std::string& value) {
  mpi::Entry& entry = *program.add_environment();
  entry.set_name(name);
  entry.set_value(value);
}

}  // namespace

mpi::Program relocated(mpi::Program program, const Shipment& shipment, const std::vector<Workplace>& workplaces,
                       size_t node) {
  const NodeFiles& files = shipment.nodes[node];
  const Workplace& place = workplaces[node];
  for (int index = 0; index < program.arguments_size(); ++index) {
    std::string& word = *program.mutable_arguments(index);
    const auto input = std::ranges::find(place.sent, word, &Input::spelling);
    if (!word.empty() && input != place.sent.end()) word = joined(place.scratch, (*input)->name);
  }
  if (place.in_scratch) {
    // An mpirun command line is read in node 0's folder, whichever node's ranks it is for.
    const bool is_own = part_after(files.folder, program.folder()).has_value();
    program.set_folder(moved_path(program.folder(), is_own ? files.folder : shipment.nodes[0].folder, place.scratch));
  }
  add_variable(program, kWorkFolderVariable, work_folder(files, place));
  if (shipment.folder_variable) add_variable(program, *shipment.folder_variable, work_folder(files, place));
  return program;
}

mpi::Program relocated_spawn(mpi::Program program, const Shipment& shipment, const std::vector<Workplace>& workplaces,
                             size_t host) {
  const size_t own = std::ranges::find(shipment.nodes, host, &NodeFiles::host) - shipment.nodes.begin();
  const std::string& here = work_folder(shipment.nodes.at(own), workplaces[own]);
  for (size_t node = 0; node < workplaces.size(); ++node) {
    const std::string& there = work_folder(shipment.nodes[node], workplaces[node]);
    if (!part_after(there, program.folder())) continue;
    program.set_folder(moved_path(program.folder(), there, here));
    for (std::string& word : *program.mutable_arguments()) word = moved_path(word, there, here);
    break;
  }
  return program;
}

}  // namespace muster::staging
