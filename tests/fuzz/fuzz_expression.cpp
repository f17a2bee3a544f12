// Any text is refused, or can be evaluated and has a text that parses back to itself.
#include <cstdlib>

#include "launcher/classad/analysis.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(readability-identifier-naming)
  using namespace muster::classad;
  Expression expression;
  try {
    expression = Expression::parse({reinterpret_cast<const char*>(data), size},
                                   size % 4 == 0 ? Escapes::kQuoteOnly : Escapes::kFull);
  } catch (const SyntaxError&) {
    return 0;
  }
  if (Expression::parse(expression.text()).text() != expression.text()) std::abort();
  static const Ad kHost = Ad::parse("n = 3\ns = \"a,b\"\nl = {1, 2.5}\nx = TARGET.e");
  Ad job;
  job.set("e", expression);
  job.evaluate(expression, &kHost).text();
  target_references(expression, job);
  return 0;
}
