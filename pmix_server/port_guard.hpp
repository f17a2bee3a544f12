// libpmix serves ranks on a loopback TCP port, and has no settings for three things that Muster needs there:
//
// - It believes the uid that a caller declares, and admits any self-named tool.
// - It reads a new connection's greeting with a blocking call, so one silent caller stalls every rank, and a garbled
//   one can crash it.
// - It leaves Nagle's algorithm on, which with delayed ACKs costs 40 ms in each MPI_Finalize.
//
// So this file defines listen, accept and writev, which libpmix then calls in place of the C library's.
#pragma once

namespace muster::pmix_server {

/// Applies the guard to the sockets that start to listen while it exists.
class GuardNewPorts {
 public:
  GuardNewPorts();
  GuardNewPorts(const GuardNewPorts&) = delete;
  GuardNewPorts& operator=(const GuardNewPorts&) = delete;
  ~GuardNewPorts();
};

}  // namespace muster::pmix_server
