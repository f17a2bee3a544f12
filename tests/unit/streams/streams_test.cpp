#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <sstream>

#include "launcher/streams/outputs.hpp"
#include "launcher/streams/reader.hpp"

namespace muster::streams {
namespace {

struct Merged {
  std::string text;
  LineMerger merger{[this](const std::string& bytes, const Receipt&) { text += bytes; }};
};

std::string merge(const std::vector<Piece>& pieces) {
  Merged merged;
  for (const Piece& piece : pieces) merged.merger.add(piece);
  return merged.text;
}

RC_GTEST_PROP(LineMerger, KeepsLinesWholeAndInOrderHoweverTheyAreCut, (bool labelled)) {
  std::map<char, std::string> written;
  for (const char writer : {'a', 'b', 'c'}) {
    for (const int length : *rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 20))) {
      written[writer] += writer + std::string(length, static_cast<char>('0' + length % 10)) + "\n";
    }
  }
  Merged merged;
  for (auto unsent = written; !unsent.empty();) {
    const auto next = std::next(unsent.begin(), *rc::gen::inRange<ptrdiff_t>(0, std::ssize(unsent)));
    const std::string data = next->second.substr(0, *rc::gen::inRange<size_t>(1, 40));
    merged.merger.add({.writer = next->first, .data = data, .label = labelled ? std::string{next->first, ':'} : ""});
    if (next->second.erase(0, data.size()).empty()) unsent.erase(next);
  }
  std::map<char, std::string> read;
  std::istringstream lines(merged.text);
  for (std::string line; std::getline(lines, line);) read[line.at(0)] += line.substr(labelled ? 2 : 0) + "\n";
  RC_ASSERT(read == written);
  RC_ASSERT(!merged.merger.is_holding());
}

RC_GTEST_PROP(LineMerger, ChangesNoByteOfALoneWriter, (const std::vector<std::vector<char>>& blocks)) {
  Merged merged;
  std::string all;
  for (const std::vector<char>& block : blocks) {
    merged.merger.add({.data = {block.begin(), block.end()}});
    all.append(block.begin(), block.end());
  }
  RC_ASSERT(merged.text == all);
}

TEST(LineMerger, PartsTheUnendedLinesOfTwoRanks) {
  EXPECT_EQ(merge({{.writer = 1, .data = "a", .ends = true}, {.writer = 2, .data = "b", .ends = true}}), "a\nb");
  EXPECT_EQ(merge({{.writer = 1, .data = "a"}, {.writer = 2, .data = "b\n"}, {.writer = 1, .ends = true}}), "a\nb\n");
}

TEST(LineMerger, AddsNothingToBinaryData) {
  const std::string block("a\0b", 3);
  EXPECT_EQ(merge({{.writer = 1, .data = block}, {.writer = 2, .data = block}}), block + block);
}

TEST(LineMerger, HoldsOthersUntilToldToBreakTheLine) {
  Merged merged;
  merged.merger.add({.writer = 1, .data = "50%", .label = "1: "});
  const uint64_t line = merged.merger.open_line_number();
  merged.merger.add({.writer = 2, .data = "news\n", .label = "2: "});
  merged.merger.add({.writer = 1, .data = "\r60%", .label = "1: "});
  EXPECT_EQ(merged.merger.open_line_number(), line);
  merged.merger.break_line();
  merged.merger.add({.writer = 1, .data = "\r70%", .label = "1: "});
  EXPECT_NE(merged.merger.open_line_number(), line);
  EXPECT_EQ(merged.text, "1: 50%\r60%\n2: news\n1: \r70%");
}

TEST(Threads, CarryMoreThanAPipeHoldsFromAWriterToAReader) {
  os::EventLoop loop;
  os::Pipe pipe = os::make_pipe();
  std::string sent;
  std::string received;
  std::optional<Writer> writer(std::in_place, loop, std::move(pipe.write), [](int error) { FAIL() << error; });
  Receipt all_written(nullptr, [&](void*) { loop.post([&] { writer.reset(); }); });
  for (int block = 0; block < 500; ++block) {
    const std::string bytes(block * 37 + 1, static_cast<char>(block));
    sent += bytes;
    writer->write(bytes, all_written);
  }
  all_written.reset();
  std::optional<Reader> reader;
  reader.emplace(loop, std::move(pipe.read), [&](const std::string& bytes, int) {
    received += bytes;
    bytes.empty() ? loop.stop() : reader->add_credit(bytes.size());
  });
  loop.run();
  EXPECT_TRUE(received == sent);
}

TEST(Threads, ReportAFailedWriteOnceAndStillFlush) {
  os::EventLoop loop;
  std::vector<int> errors;
  Outputs outputs(loop, [&](const std::string&, int error) { errors.push_back(error); });
  for (int line = 0; line < 100; ++line) Outputs::write(outputs.open({.path = "/dev/full"}), {.data = "x\n"});
  outputs.flush([&] { loop.stop(); });
  loop.run();
  EXPECT_EQ(errors, std::vector{ENOSPC});
}

TEST(Threads, CanBeLeftBehindWhenTheyAreStuck) {
  std::signal(SIGPIPE, SIG_IGN);
  os::Pipe unread = os::make_pipe();
  os::Pipe silent = os::make_pipe();
  bool called = false;
  {
    os::EventLoop loop;
    Writer writer(loop, std::move(unread.write), [&](int) { called = true; });
    const Reader reader(loop, std::move(silent.read), [&](const std::string&, int) { called = true; });
    writer.write(std::string(size_t{4} << 20, 'x'), nullptr);
    char first = 0;
    ASSERT_EQ(::read(unread.read.get(), &first, 1), 1);
  }
  silent.write.reset();
  EXPECT_EQ(os::read_all(unread.read.get(), "the pipe", size_t{4} << 20).size(), (size_t{4} << 20) - 1);
  EXPECT_FALSE(called);
}

}  // namespace
}  // namespace muster::streams
