muster_library(rank_mapper)
