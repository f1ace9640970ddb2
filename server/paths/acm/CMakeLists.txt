psmgate_folder(paths_acm USES base paths_cache paths_common paths_sa peers)
