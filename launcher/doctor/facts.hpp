// What `muster doctor` learns of a host, by running itself there as a job.
#pragma once

#include <map>
#include <string>

namespace muster::doctor {

/// Names and values. They travel as "name=value" lines.
using Facts = std::map<std::string, std::string>;

/// Of this host. `marker` is a file that the caller has made, and `program` one that the user means to run.
/// Either may be empty.
Facts gather_facts(const std::string& marker, const std::string& program);

std::string format_facts(const Facts& facts);
Facts parse_facts(std::string_view text);

}  // namespace muster::doctor
