// Whether the host at the other end of a TCP connection is still there. Its kernel answers, so a peer that is
// suspended, swamped or slow to read stays alive.
//
// An idle connection is covered by keep-alive. One with data in flight would be covered by TCP_USER_TIMEOUT, but that
// also ends a healthy connection whose reader has stopped; so the sender looks at the kernel's counters instead.
#pragma once

#include <chrono>

namespace muster::wire {

constexpr std::chrono::seconds kSilenceLimit{11};

/// Turns keep-alive on, and Nagle's delay off.
void tune_connection(int socket);

enum class Delivery { kComplete, kUnderWay, kPeerSilent };
Delivery delivery_on(int socket);

}  // namespace muster::wire
