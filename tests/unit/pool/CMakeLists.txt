muster_unit_tests(pool muster_admin)
