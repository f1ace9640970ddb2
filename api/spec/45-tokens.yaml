paths:
  /v1/tokens:
    post:
      tags: [Gateway]
      summary: Make a personal token
      description: For the user who calls on the Unix socket, or whom the write token names. It is good on every node.
      operationId: createToken
      x-access: write
      x-users: true
      requestBody:
        content:
          application/json:
            example: {user: alice, ttl: 8h}
            schema:
              type: object
              properties:
                ttl: {type: [number, string], default: 43200, description: 'Seconds, or a time such as `8h`. At most 30 days.'}
                user: {type: string, examples: [alice]}
      responses:
        '201':
          description: The token. It is not stored, so it cannot be shown again.
          content:
            application/json:
              schema:
                type: object
                required: [token, user, expires_at]
                properties:
                  token: {type: string}
                  user: {type: string}
                  expires_at: {$ref: '#/components/schemas/Time'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      tags: [Gateway]
      summary: Revoke every token that a user has now, on every node
      description: An ordinary user can revoke only their own.
      operationId: revokeTokens
      x-access: write
      x-users: true
      parameters:
        - {name: user, in: query, schema: {type: string}, example: alice, description: 'For the write token, whose they are.'}
      responses:
        '200':
          description: They are revoked, but for the nodes that are named.
          content:
            application/json:
              schema:
                type: object
                required: [user, unreached]
                properties:
                  user: {type: string}
                  unreached: {type: array, items: {type: string}, description: Nodes that are told again until they confirm.}
        default: {$ref: '#/components/responses/Problem'}
components:
  parameters:
    user:
      {name: user, in: query, schema: {type: string, examples: [alice]}, description: 'For the write token, the user to act for.'}
