psmgate_folder(paths_cache USES base events paths_common paths_sa ${CMAKE_DL_LIBS} rt)
