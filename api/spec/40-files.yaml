paths:
  /v1/files:
    get:
      tags: [Files]
      summary: The exports of this node or of a peer
      operationId: listExports
      x-access: read
      x-users: true
      parameters:
        - $ref: '#/components/parameters/user'
        - $ref: '#/components/parameters/filesNode'
      responses:
        '200':
          description: All of them, in the order of the settings.
          content:
            application/json:
              schema:
                type: object
                required: [node, exports]
                properties:
                  node: {type: string}
                  exports:
                    type: array
                    items:
                      type: object
                      required: [name, read_only]
                      properties:
                        name: {type: string}
                        read_only: {type: boolean}
                        bytes_free: {type: [integer, 'null'], description: As of the export's last probe.}
                        bytes_total: {type: [integer, 'null']}
                        as_user: {type: boolean, description: It is one of `user_exports`.}
        default: {$ref: '#/components/responses/Problem'}
  /v1/files/{export}/{path}:
    parameters:
      - {name: export, in: path, required: true, schema: {type: string}, example: data, description: 'For a listing, `%2F` makes the path an absolute one.'}
      - name: path
        in: path
        required: true
        schema: {type: string}
        example: hello.txt
        description: Below the export; may hold slashes, or be empty. Percent-encode the name's own bytes, so U+EFNN in a listing is %NN here.
    get:
      tags: [Files]
      summary: Download a file, or list a folder
      description: Symlinks are followed while they stay inside the export. HEAD works too.
      operationId: getFile
      x-access: read
      x-users: true
      parameters:
        - $ref: '#/components/parameters/user'
        - $ref: '#/components/parameters/filesNode'
        - {name: list, in: query, schema: {type: boolean}, description: 'Give a listing for a file too, with the file as its one entry. Implied by `node`.'}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
        - {name: Range, in: header, schema: {type: string}, description: One range of bytes.}
        - {name: If-Range, in: header, schema: {type: string}, description: 'An ETag. If the file has another, all of it is sent.'}
        - {name: If-Match, in: header, schema: {type: string}}
        - {name: If-None-Match, in: header, schema: {type: string}}
      responses:
        '200':
          description: The whole file, or a page of 1,000 entries (up to 10,000) in the byte order of their names.
          content:
            application/octet-stream: {}
            application/json:
              schema: {$ref: '#/components/schemas/Listing'}
        '206':
          description: The range.
          content:
            application/octet-stream: {}
        '304':
          description: The file still has the ETag in If-None-Match.
        default: {$ref: '#/components/responses/Problem'}
    put:
      tags: [Files]
      summary: Upload a file to this node
      description: The file appears whole or not at all, and is on stable storage before the reply. Missing parents are made.
      operationId: putFile
      x-access: write
      x-users: true
      parameters:
        - $ref: '#/components/parameters/user'
        - {name: mode, in: query, schema: {type: string}, description: 'Octal, up to 0777. By default that of the file it replaces, else what the umask or a default ACL gives.'}
        - {name: If-Match, in: header, schema: {type: string}, description: Replace only the file with this ETag.}
        - {name: If-None-Match, in: header, schema: {type: string}, description: 'With `*`, never replace a file.'}
      requestBody:
        required: true
        content:
          application/octet-stream: {example: hello}
      responses:
        '200': {$ref: '#/components/responses/StoredFile'}
        '201': {$ref: '#/components/responses/StoredFile'}
        default: {$ref: '#/components/responses/Problem'}
components:
  parameters:
    filesNode:
      {name: node, in: query, schema: {type: string}, description: The node to list. By default this one.}
  responses:
    StoredFile:
      description: The file; 201 if it is new.
      content:
        application/json:
          schema: {$ref: '#/components/schemas/FileEntry'}
  schemas:
    FileType: {enum: [file, folder, symlink, other, null]}
    FileEntry:
      type: object
      required: [name, type, size, mode, mtime, target]
      description: All but the name is null if the gateway may not look at the entry.
      properties:
        name: {type: string}
        type: {$ref: '#/components/schemas/FileType'}
        size: {type: [integer, 'null'], description: Null for all but files.}
        mode: {type: [string, 'null'], examples: ['0644']}
        mtime: {$ref: '#/components/schemas/Time'}
        target: {type: [string, 'null'], description: Of a symlink.}
    Listing:
      type: object
      required: [node, export, path, type, read_only, entries, next_cursor]
      properties:
        node: {type: string}
        export: {type: string}
        path: {type: string, description: Without a slash at either end; empty for the export itself.}
        type: {$ref: '#/components/schemas/FileType'}
        read_only: {type: boolean}
        entries: {type: array, items: {$ref: '#/components/schemas/FileEntry'}}
        next_cursor: {$ref: '#/components/schemas/Cursor'}
