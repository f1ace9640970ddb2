components:
  schemas:
    NodeFabric: {type: object}
