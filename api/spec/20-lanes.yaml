components:
  schemas:
    NodeLanes: {type: object}
