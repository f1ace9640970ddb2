psmgate_folder(routes
               USES base cluster doctor events exports fabric files history http jobs journal lanes linktest names paths peers report transfers users web)
psmgate_embed(routes openapi_yaml ${PROJECT_SOURCE_DIR}/openapi.yaml)
