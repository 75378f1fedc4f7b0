# Run by ./run cluster, not by CTest.
list(GET DUNLIN_ABIS 0 abi)
add_executable(cluster_job job.c)
target_include_directories(cluster_job PRIVATE ..)
target_link_libraries(cluster_job PRIVATE mpi_${abi})
