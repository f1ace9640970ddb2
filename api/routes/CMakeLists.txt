psmgate_folder(routes
               USES base cluster doctor events exports fabric files http jobs journal lanes names paths peers transfers users web)
psmgate_embed(routes openapi_yaml ${PROJECT_SOURCE_DIR}/openapi.yaml)
