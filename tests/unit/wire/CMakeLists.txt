muster_unit_tests(wire muster_wire)
