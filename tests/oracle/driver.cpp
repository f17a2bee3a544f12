// Shows the tests what Muster's libraries make of an input, so that they can ask HTCondor the same.
//
//   oracle_driver evaluate MY TARGET      each line of standard input is an expression; prints its value
//   oracle_driver submit FILE [NAME=VALUE...]   prints each job's ad and an empty line; notes go to standard error
//   oracle_driver count FILE              prints only how many jobs there are
//   oracle_driver log                     prints a user log with every kind of event
#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "launcher/os/failure.hpp"
#include "launcher/submit/submit_file.hpp"
#include "launcher/submit/user_log.hpp"

namespace muster {
namespace {

void evaluate(const classad::Ad& my, const classad::Ad& target) {
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << my.evaluate(classad::Expression::parse(line), &target).text() << '\n';
    } catch (const classad::SyntaxError&) {
      std::cout << "syntax error\n";
    }
  }
}

submit::Submission read(const std::vector<std::string>& arguments) {
  submit::Submitter submitter{.folder = std::filesystem::current_path(),
                              .user = "user",
                              .assignments = {arguments.begin() + 2, arguments.end()},
                              .new_cluster = [] { return 1; }};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    submitter.environment[text.substr(0, text.find('='))] = text.substr(text.find('=') + 1);
  }
  submit::Submission submission = submit::read_submit_file(arguments.at(1), submitter);
  for (const std::string& note : submission.notes) tell_user(note);
  return submission;
}

void write_log() {
  using namespace submit::user_log;
  const Stamp gang{7, 0, 1'700'000'000};
  const Stamp single{8, 3, 1'700'000'060};
  const Usage usage{.user_seconds = 90'061, .system_seconds = 2, .bytes_sent = 10, .bytes_received = 20};
  std::string long_note;
  for (int i = 0; i < 60; ++i) long_note += "word" + std::to_string(i) + " ";
  std::cout << submitted(gang, "head") << note(gang, long_note) << node_executing(gang, 1, "node2")
            << executing(gang, "node1") << evicted(gang, usage) << held(gang, "two\n...\nlines", 26, 4)
            << released(gang, "by alice") << node_terminated(gang, 1, {.signal = 9})
            << terminated(gang, {.exit_code = 3, .run = usage}) << submitted(single, "head")
            << aborted(single, "by bob");
}

int run(const std::vector<std::string>& arguments) {
  const std::string& mode = arguments.at(0);
  if (mode == "evaluate") {
    evaluate(classad::Ad::parse(arguments.at(1)), classad::Ad::parse(arguments.at(2)));
  } else if (mode == "log") {
    write_log();
  } else if (mode == "count") {
    std::cout << read(arguments).procs.size() << '\n';
  } else {
    for (const classad::Ad& proc : read(arguments).procs) std::cout << proc.long_text() << '\n';
  }
  return 0;
}

}  // namespace
}  // namespace muster

int main(int count, char** arguments) {
  return muster::run_main([&] { return muster::run({arguments + 1, arguments + count}); });
}
