paths:
  /v1/units:
    get:
      tags: [Units]
      summary: Every RDMA device of this node
      operationId: listUnits
      x-access: status
      parameters:
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: The units, by name, as last sampled.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/UnitList'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/units/{name}:
    get:
      tags: [Units]
      summary: One unit
      operationId: getUnit
      x-access: status
      parameters:
        - $ref: '#/components/parameters/unitName'
      responses:
        '200':
          description: The unit, as last sampled.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Unit'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/units/{name}/contexts:
    get:
      tags: [Units]
      summary: The processes that hold a unit
      operationId: getUnitContexts
      x-access: read
      parameters:
        - $ref: '#/components/parameters/unitName'
      responses:
        '200':
          description: What a search of /proc has just found.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/UnitHolders'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/units/{name}/ports/{n}/cca:
    get:
      tags: [Units]
      summary: A port's congestion control
      description: >
        Only hfi1 units have it. A path's live table index is private to each PSM2 process, and
        is not shown.
      operationId: getPortCca
      x-access: status
      parameters:
        - $ref: '#/components/parameters/unitName'
        - $ref: '#/components/parameters/portNumber'
      responses:
        '200':
          description: The mode, the settings, the tables and the counters.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Cca'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/units/{name}/ports/{n}/history:
    get:
      tags: [Units]
      summary: A port's past rates
      operationId: getPortHistory
      x-access: status
      parameters:
        - $ref: '#/components/parameters/unitName'
        - $ref: '#/components/parameters/portNumber'
        - {name: span, in: query, schema: {enum: [hour, day, week], default: hour}}
      responses:
        '200':
          description: The mean rates of each step, oldest first.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/PortHistory'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/link-events:
    get:
      tags: [Units]
      summary: Link transitions, from the journal
      description: >
        Each also appears in /v1/events, as a `link` event.
      operationId: listLinkEvents
      x-access: status
      parameters:
        - {name: unit, in: query, schema: {type: string}, description: Only this unit's.}
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: The events, newest first.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/LinkEventList'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/health:
    get:
      tags: [Health]
      summary: What is wrong with the units
      operationId: getHealth
      x-access: status
      responses:
        '200':
          description: The findings, the worst first. The status is 200 whatever they are.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Health'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/doctor:
    get:
      tags: [Health]
      summary: Check this node's set-up, and its way to a peer
      description: >
        With `peer`, the last check opens a lane, measures it and sends bulk data each way. That one
        needs a token, and is skipped without one.
      operationId: getDoctor
      x-access: status
      parameters:
        - {name: peer, in: query, schema: {type: string}, description: Check the way to this peer too.}
      responses:
        '200':
          description: The checks. The status is 200 whatever they found.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Doctor'}
        default: {$ref: '#/components/responses/Problem'}
  /metrics:
    get:
      tags: [Health]
      summary: Metrics for Prometheus
      operationId: getMetrics
      x-access: status
      responses:
        '200':
          description: The text format, version 0.0.4.
          content:
            text/plain: {}
        default: {$ref: '#/components/responses/Problem'}
components:
  parameters:
    unitName: {name: name, in: path, required: true, schema: {type: string}, example: hfi1_0}
    portNumber: {name: n, in: path, required: true, schema: {type: integer, minimum: 1}, example: 1}
  schemas:
    NodeFabric:
      type: object
      required: [units]
      properties:
        units: {$ref: '#/components/schemas/UnitTotals'}
    Contexts:
      type: object
      required: [total, free]
      properties:
        total: {type: [integer, 'null']}
        free: {type: [integer, 'null']}
    UnitTotals:
      type: object
      required: [total, active, contexts]
      properties:
        total: {type: integer}
        active: {type: integer}
        contexts: {$ref: '#/components/schemas/Contexts', description: Of the active units.}
    UnitList:
      type: object
      required: [simulated, totals, units, next_cursor]
      properties:
        simulated: {type: boolean}
        totals: {$ref: '#/components/schemas/UnitTotals'}
        units: {type: array, items: {$ref: '#/components/schemas/Unit'}}
        next_cursor: {$ref: '#/components/schemas/Cursor'}
    Counters:
      type: object
      description: Raw values by file name. A counter that gives no number is left out.
      additionalProperties: {type: number}
    CounterRates:
      type: object
      description: Raw counts a second by file name. Null at first and across a reset.
      additionalProperties: {type: [number, 'null']}
    UnitTemperature:
      type: object
      required: [celsius, low, high, critical]
      properties:
        celsius: {type: [number, 'null']}
        low: {type: [number, 'null']}
        high: {type: [number, 'null']}
        critical: {type: [number, 'null']}
    UnitPci:
      type: object
      required: [address, speed_gts, width, max_speed_gts, max_width]
      properties:
        address: {type: [string, 'null']}
        speed_gts: {type: [number, 'null'], description: Gigatransfers a second.}
        width: {type: [integer, 'null']}
        max_speed_gts: {type: [number, 'null']}
        max_width: {type: [integer, 'null']}
    Unit:
      type: object
      required: [name, hfi, number, active, used, unused_reason, contexts, device_node, simulated,
                 sampled_at, age_seconds, stale, read_errors, last_read_error, driver, guid,
                 description, hca_type, board_id, board_version, serial, hardware_revision,
                 firmware, temperature, pci, numa_node, cpus, ports, hw_counters, counter_rates]
      properties:
        name: {type: string}
        hfi: {type: boolean, description: Whether the hfi1 driver runs it.}
        number: {type: [integer, 'null'], description: 'libpsm2''s number for it.'}
        active: {type: boolean, description: Whether one of its ports is.}
        used: {type: boolean, description: Whether psm2/hfi lanes may use it.}
        unused_reason: {type: [string, 'null']}
        contexts: {$ref: '#/components/schemas/Contexts'}
        device_node: {type: [string, 'null']}
        simulated: {type: boolean}
        sampled_at: {$ref: '#/components/schemas/Time'}
        age_seconds: {type: [number, 'null']}
        stale: {type: boolean}
        read_errors: {type: integer, description: Since the start.}
        last_read_error: {type: [string, 'null']}
        driver: {type: [string, 'null']}
        guid: {$ref: '#/components/schemas/Hex'}
        description: {type: [string, 'null']}
        hca_type: {type: [string, 'null']}
        board_id: {type: [string, 'null']}
        board_version: {type: [string, 'null']}
        serial: {type: [string, 'null']}
        hardware_revision: {type: [string, 'null']}
        firmware: {type: [string, 'null']}
        temperature: {$ref: '#/components/schemas/UnitTemperature'}
        pci: {$ref: '#/components/schemas/UnitPci'}
        numa_node: {type: [integer, 'null']}
        cpus: {type: [array, 'null'], items: {type: integer}}
        ports: {type: array, items: {$ref: '#/components/schemas/Port'}}
        hw_counters: {$ref: '#/components/schemas/Counters'}
        counter_rates: {$ref: '#/components/schemas/CounterRates'}
    PortRates:
      type: object
      description: Wait is in ticks of the adapter's clock.
      required: [transmit_bytes_per_second, receive_bytes_per_second, transmit_packets_per_second,
                 receive_packets_per_second, errors_per_second, wait_per_second, fecn_per_second,
                 becn_per_second]
      properties:
        transmit_bytes_per_second: {type: [number, 'null']}
        receive_bytes_per_second: {type: [number, 'null']}
        transmit_packets_per_second: {type: [number, 'null']}
        receive_packets_per_second: {type: [number, 'null']}
        errors_per_second: {type: [number, 'null']}
        wait_per_second: {type: [number, 'null']}
        fecn_per_second: {type: [number, 'null']}
        becn_per_second: {type: [number, 'null']}
    Neighbor:
      type: [object, 'null']
      description: The other end of a port's cable, as the subnet administrator last gave it.
      required: [description, guid, port]
      properties:
        description: {type: string}
        guid: {$ref: '#/components/schemas/Hex', description: 'The node GUID of the switch, or of the adapter.'}
        port: {type: integer}
    Port:
      type: object
      required: [number, active, state, physical_state, link_layer, lid, lmc, sm_lid, sm_sl,
                 rate_gbps, width, gids, pkeys, sl_to_sc, sc_to_vl, vl_to_mtu, cca_mode, congested,
                 rates, counters, counters_ext, hw_counters, counter_rates]
      properties:
        number: {type: integer}
        active: {type: boolean, description: 'ACTIVE; on an hfi1 also LinkUp, with a LID other than 0.'}
        state: {type: [string, 'null'], description: 'The kernel''s word: DOWN, INIT, ARMED, ACTIVE.'}
        physical_state: {type: [string, 'null'], description: 'LinkUp, Polling, Disabled and others.'}
        link_layer: {type: [string, 'null'], description: InfiniBand on Omni-Path too.}
        lid: {type: [integer, 'null']}
        lmc: {type: [integer, 'null']}
        sm_lid: {type: [integer, 'null']}
        sm_sl: {type: [integer, 'null']}
        rate_gbps: {type: [number, 'null']}
        width: {type: [integer, 'null']}
        gids: {type: array, items: {type: string}}
        pkeys: {type: array, items: {$ref: '#/components/schemas/Hex'}}
        sl_to_sc: {type: [array, 'null'], items: {type: [integer, 'null']}}
        sc_to_vl: {type: [array, 'null'], items: {type: [integer, 'null']}}
        vl_to_mtu: {type: [array, 'null'], items: {type: [integer, 'null']}}
        cca_mode: {enum: [table, becn_echo, disabled, null]}
        congested: {type: boolean}
        neighbor: {$ref: '#/components/schemas/Neighbor'}
        counts: {type: boolean, description: 'False if it is ignored, a spare or not the fabric''s: it then has no findings.'}
        rates: {$ref: '#/components/schemas/PortRates'}
        counters: {$ref: '#/components/schemas/Counters'}
        counters_ext: {$ref: '#/components/schemas/Counters'}
        hw_counters: {$ref: '#/components/schemas/Counters'}
        counter_rates: {$ref: '#/components/schemas/CounterRates'}
    Holder:
      type: object
      required: [pid, uid, user, command, slurm_job, descriptors]
      properties:
        pid: {type: integer}
        uid: {type: [integer, 'null']}
        user: {type: [string, 'null']}
        command: {type: [string, 'null'], description: 'Its name, without arguments.'}
        slurm_job: {type: [integer, 'null']}
        descriptors: {type: integer, description: How often it has the device open.}
    UnitHolders:
      type: object
      required: [unit, simulated, contexts, device_node, visibility, reason, searched_at, holders]
      properties:
        unit: {type: string}
        simulated: {type: boolean}
        contexts: {$ref: '#/components/schemas/Contexts'}
        device_node: {type: [string, 'null']}
        visibility: {enum: [complete, incomplete]}
        reason: {type: [string, 'null'], description: Why the list is incomplete.}
        searched_at: {$ref: '#/components/schemas/Time'}
        holders: {type: array, items: {$ref: '#/components/schemas/Holder'}}
    CcaEntry:
      type: object
      required: [index, ipd, divisor, rate_share]
      properties:
        index: {type: integer}
        ipd: {type: integer}
        divisor: {type: integer}
        rate_share: {type: number, description: 'The part of the link''s rate that it allows.'}
    CcaLevel:
      type: object
      required: [sl, controlled, increase, timer_us, threshold, min_index, vl]
      properties:
        sl: {type: integer}
        controlled: {type: boolean, description: Whether it is in the control map.}
        increase: {type: integer}
        timer_us: {type: integer}
        threshold: {type: integer}
        min_index: {type: integer}
        vl: {type: [integer, 'null']}
    CcaCounters:
      type: object
      required: [fecn, fecn_per_second, becn, becn_per_second, fecn_marked, fecn_marked_per_second,
                 wait, wait_per_second, bubbles, bubbles_per_second, transmit_flits,
                 transmit_flits_per_second]
      properties:
        fecn: {type: [number, 'null']}
        fecn_per_second: {type: [number, 'null']}
        becn: {type: [number, 'null']}
        becn_per_second: {type: [number, 'null']}
        fecn_marked: {type: [number, 'null']}
        fecn_marked_per_second: {type: [number, 'null']}
        wait: {type: [number, 'null']}
        wait_per_second: {type: [number, 'null']}
        bubbles: {type: [number, 'null']}
        bubbles_per_second: {type: [number, 'null']}
        transmit_flits: {type: [number, 'null']}
        transmit_flits_per_second: {type: [number, 'null']}
    CcaLane:
      allOf:
        - $ref: '#/components/schemas/CcaCounters'
        - {type: object, required: [vl], properties: {vl: {type: integer}}}
    Cca:
      type: object
      required: [unit, port, simulated, sampled_at, stale, mode, reason, prescan, driver_prescan,
                 control_map, port_control, congested, totals, virtual_lanes, service_levels, table,
                 builtin_table]
      properties:
        unit: {type: string}
        port: {type: integer}
        simulated: {type: boolean}
        sampled_at: {$ref: '#/components/schemas/Time'}
        stale: {type: boolean}
        mode: {enum: [table, becn_echo, disabled]}
        reason: {type: string}
        prescan: {type: boolean, description: 'libpsm2''s. Always false, since it crashes with that.'}
        driver_prescan: {type: [boolean, 'null']}
        control_map: {$ref: '#/components/schemas/Hex'}
        port_control: {$ref: '#/components/schemas/Hex'}
        congested: {type: boolean}
        totals: {$ref: '#/components/schemas/CcaCounters'}
        virtual_lanes: {type: array, items: {$ref: '#/components/schemas/CcaLane'}}
        service_levels:
          {type: array, items: {$ref: '#/components/schemas/CcaLevel'},
           description: Empty unless the file is whole.}
        table:
          {type: array, items: {$ref: '#/components/schemas/CcaEntry'},
           description: Empty unless the file is whole.}
        builtin_table:
          {type: array, items: {$ref: '#/components/schemas/CcaEntry'},
           description: 'libpsm2''s own.'}
    PortSeries:
      type: object
      description: One value for each time; null in a gap.
      required: [transmit_bytes_per_second, receive_bytes_per_second, transmit_packets_per_second,
                 receive_packets_per_second, errors_per_second, wait_per_second, fecn_per_second,
                 becn_per_second]
      properties:
        transmit_bytes_per_second: {type: array, items: {type: [number, 'null']}}
        receive_bytes_per_second: {type: array, items: {type: [number, 'null']}}
        transmit_packets_per_second: {type: array, items: {type: [number, 'null']}}
        receive_packets_per_second: {type: array, items: {type: [number, 'null']}}
        errors_per_second: {type: array, items: {type: [number, 'null']}}
        wait_per_second: {type: array, items: {type: [number, 'null']}}
        fecn_per_second: {type: array, items: {type: [number, 'null']}}
        becn_per_second: {type: array, items: {type: [number, 'null']}}
    PortHistory:
      type: object
      required: [unit, port, simulated, step_seconds, times, series]
      properties:
        unit: {type: string}
        port: {type: integer}
        simulated: {type: boolean}
        step_seconds: {type: number}
        times: {type: array, items: {type: number}, description: The start of each step in Unix time.}
        series: {$ref: '#/components/schemas/PortSeries'}
        peaks: {$ref: '#/components/schemas/PortSeries', description: 'For `week`: the highest sample of each step.'}
    LinkEvent:
      type: object
      required: [time, unit, port, change, detail, simulated]
      properties:
        time: {$ref: '#/components/schemas/Time'}
        unit: {type: string}
        port: {type: [integer, 'null']}
        change: {enum: [up, down, bounce, changed, unit_added, unit_removed]}
        detail: {type: string}
        simulated: {type: boolean}
    LinkEventList:
      type: object
      required: [link_events, next_cursor]
      properties:
        link_events: {type: array, items: {$ref: '#/components/schemas/LinkEvent'}}
        next_cursor: {$ref: '#/components/schemas/Cursor'}
    Finding:
      type: object
      required: [code, severity, unit, port, summary, evidence, remedy]
      properties:
        code:
          enum: [link_down, link_flapping, rate_degraded, pcie_degraded, errors_rising,
                 contexts_exhausted, congestion, heat, stale_data, unit_vanished,
                 bulk_stalled, export_hung, export_not_mounted, export_unusable, journal_failing,
                 journal_damaged, counter_saturated]
        severity: {enum: [warning, critical]}
        unit: {type: [string, 'null']}
        port: {type: [integer, 'null']}
        neighbor: {$ref: '#/components/schemas/Neighbor'}
        summary: {type: string}
        evidence: {type: object, description: The figures behind it.}
        remedy: {type: string}
    Health:
      type: object
      required: [status, simulated, findings]
      properties:
        status: {enum: [ok, warning, critical]}
        simulated: {type: boolean}
        findings: {type: array, items: {$ref: '#/components/schemas/Finding'}}
    DoctorCheck:
      type: object
      required: [name, status, detail, fix]
      properties:
        name: {type: string}
        status: {enum: [ok, skipped, warning, failed]}
        detail: {type: string}
        fix: {type: [string, 'null'], description: Given with each warning and failure.}
    Doctor:
      type: object
      required: [node, peer, simulated, status, checks]
      properties:
        node: {type: string}
        peer: {type: [string, 'null']}
        simulated: {type: boolean}
        status: {enum: [ok, warning, failed], description: The worst of the checks.}
        checks: {type: array, items: {$ref: '#/components/schemas/DoctorCheck'}}
