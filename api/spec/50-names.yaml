components:
  schemas:
    NodeNames: {type: object}
