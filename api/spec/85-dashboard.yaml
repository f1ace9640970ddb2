paths:
  /:
    get:
      tags: [Dashboard]
      summary: The dashboard
      operationId: getDashboard
      x-access: open
      responses:
        '200':
          description: Its page.
          content:
            text/html: {}
        default: {$ref: '#/components/responses/Problem'}
  /assets/{file}:
    get:
      tags: [Dashboard]
      summary: One of the dashboard's scripts, style sheets and images
      operationId: getAsset
      x-access: open
      parameters:
        - {name: file, in: path, required: true, schema: {type: string}, example: icon.svg, description: May hold slashes.}
      responses:
        '200':
          description: The file.
          content:
            '*/*': {}
        default: {$ref: '#/components/responses/Problem'}
