#include "launcher/pool/daemon/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace muster::pool {
namespace {

spdlog::logger logger_for(spdlog::sink_ptr sink) {
  spdlog::logger made("muster", std::move(sink));
  made.set_pattern("%Y-%m-%d %T.%e %l: %v");
  made.flush_on(spdlog::level::info);
  return made;
}

spdlog::logger& logger() {
  static spdlog::logger instance = logger_for(std::make_shared<spdlog::sinks::stderr_sink_st>());
  return instance;
}

}  // namespace

void log_to_file(const std::string& path) {
  constexpr size_t kRotateAtBytes = size_t{10} << 20;
  logger() = logger_for(std::make_shared<spdlog::sinks::rotating_file_sink_st>(path, kRotateAtBytes, 1));
}

void log_info(std::string_view text) { logger().info(text); }
void log_warning(std::string_view text) { logger().warn(text); }

}  // namespace muster::pool
