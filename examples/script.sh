#!/bin/sh
set -e
echo "preparing node $MUSTER_NODE"
# Every node reaches this line, and one world runs: a rank for each reserved CPU.
mpirun ./mpihello
