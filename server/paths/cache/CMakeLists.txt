psmgate_folder(paths_cache USES base events fabric paths_common paths_sa ${CMAKE_DL_LIBS} rt)
