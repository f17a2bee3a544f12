#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "launcher/classad/analysis.hpp"

namespace muster::classad {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string value_of(const std::string& text, const Ad& my = {}, const Ad* target = nullptr) {
  return my.evaluate(Expression::parse(text), target, 1000).text();
}

std::string repeated(const std::string& part, int count) {
  std::string text;
  while (count-- > 0) text += part;
  return text;
}

TEST(Evaluation, GivesHtcondorsValues) {
  const Ad job = Ad::parse("Cpus = 2\nShare = TARGET.Memory / Cpus");
  const Ad host = Ad::parse("Cpus = 8\nMemory = 512 * Cpus\nMachine = \"node1\"");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"1 + 2 * 3 - 8 / 3", "5"},
      {"undefined && false", "false"},
      {"undefined || 1 / 0", "error"},
      {R"("a" == "A" && "a" =!= "A")", "true"},
      {"Missing ?: 1 + 2", "3"},
      {"{cpus, TARGET.Cpus, MY.Memory, Share}", "{ 2,8,undefined,2048 }"},
      {R"(regexp("^NODE\\d$", Machine, "i"))", "true"},
      {"time() + CurrentTime", "2000"},
      {"[a = Cpus; b = a / 4.0].b", "0.5"},
  };
  for (const auto& [text, expected] : cases) EXPECT_EQ(value_of(text, job, &host), expected) << text;
}

TEST(Evaluation, IsBounded) {
  std::string doubling = "A0 = 1\nS0 = \"text\"\nLoop = Loop + 1\nAgain = eval(\"Again\")\n";
  for (int i = 1; i <= 60; ++i) {
    const std::string before = std::to_string(i - 1);
    doubling += "A" + std::to_string(i) + " = A" + before + " + A" + before + "\n";
    doubling += "S" + std::to_string(i) + " = replaceAll(\".\", S" + before + ", \"\\\\0\\\\0\")\n";
  }
  const Ad ad = Ad::parse(doubling);
  EXPECT_EQ(value_of("A10 + size(S3)", ad), "1056");
  for (const char* text : {"A60", "S60", "Loop", "Again", "isError(Loop)"})
    EXPECT_EQ(value_of(text, ad), "error") << text;
  EXPECT_EQ(value_of("regexp(\"^(a|aa)+$\", \"" + std::string(80, 'a') + "b\")"), "error");
}

TEST(Parsing, TakesLongListsOfClausesButNotDeepNesting) {
  EXPECT_EQ(value_of(repeated("false || ", 20'000) + "true"), "true");
  for (const std::string& text : {repeated("(", 5000), repeated("!", 5000), "a" + repeated(".a", 5000)}) {
    EXPECT_THAT([&] { Expression::parse(text); }, ThrowsMessage<InputError>(HasSubstr("nested more than 100 deep")));
  }
}

TEST(Parsing, PointsAtTheMistake) {
  EXPECT_THAT(
      [] { Expression::parse("\"é\" = 1"); },
      ThrowsMessage<InputError>(testing::StrEq("unexpected '='; to compare, write '=='\n    \"é\" = 1\n        ^")));
}

TEST(Parsing, KeepsASignApartFromItsNumber) { EXPECT_EQ(Expression::parse("- 0 - -x").text(), "- 0 - -x"); }

TEST(Parsing, KeepsBackslashesInSubmitFileStrings) {
  EXPECT_EQ(Expression::parse(R"("\d \" \")", Escapes::kQuoteOnly).literal()->plain_text(), R"(\d " \)");
}

TEST(Ads, CarryAnyBytesAndNumbersThroughText) {
  EXPECT_TRUE(rc::check([](const std::vector<char>& letters, int64_t integer, double real) {
    const std::string bytes(letters.begin(), letters.end());
    Ad ad;
    ad.set_string("S" + bytes, bytes + '\0' + "1");
    ad.set_integer("I", integer);
    ad.set_real("R", real);
    const Ad copy = Ad::parse(ad.own_text());
    RC_ASSERT(*copy.string("S" + bytes) == bytes + '\0' + "1");
    RC_ASSERT(*copy.integer("I") == integer);
    RC_ASSERT(*copy.real("R") == real);
  }));
}

TEST(Ads, LieOverTheirParent) {
  Ad job(std::make_shared<const Ad>(Ad::parse("b = 1\nTwice = 2 * b\nList = {1, \"x\"}")));
  job.set_integer("B", 5);
  EXPECT_EQ(job.integer("twice"), 10);
  EXPECT_EQ(job.own_text(), "B = 5\n");
  EXPECT_EQ(job.long_text(), "B = 5\nList = { 1,\"x\" }\nTwice = 2 * b\n");
  EXPECT_EQ(job.json(), "{\n  \"B\": 5,\n  \"List\": [\n    1,\n    \"x\"\n  ],\n  \"Twice\": \"/Expr(2 * b)/\"\n}");
  job.erase("b");
  EXPECT_EQ(job.integer("twice"), 2);
}

TEST(Analysis, FindsClausesAndWhatTheyAskOfAHost) {
  const Expression expression = Expression::parse("(Memory > Need && (a || TARGET.b)) && MY.c");
  std::vector<std::string> texts;
  for (const Expression& clause : clauses(expression)) texts.push_back(clause.text());
  EXPECT_THAT(texts, ElementsAre("Memory > Need", "a || TARGET.b", "MY.c"));
  EXPECT_THAT(target_references(expression, Ad::parse("Need = Cpus * Need\nb = 1")),
              ElementsAre("Memory", "a", "b", "Cpus"));
}

}  // namespace
}  // namespace muster::classad
