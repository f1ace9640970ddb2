# Alert rules for gateways that are scraped under the job name psmgate.
groups:
  - name: psmgate
    rules:
      - alert: PsmgateDown
        expr: up{job="psmgate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'The gateway on {{ $labels.instance }} does not answer'
          remedy: See its log.
      - alert: PsmgateLinkDown
        expr: psmgate_port_active == 0 and max_over_time(psmgate_port_active[1d]) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.device }} port {{ $labels.port }} on {{ $labels.instance }} has gone down'
          remedy: Check the cable, the switch port and the subnet manager.
      - alert: PsmgateLinkFlapping
        expr: increase(psmgate_link_downed_total[10m]) > 3
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.device }} port {{ $labels.port }} on {{ $labels.instance }} keeps going down'
          remedy: Reseat or replace the cable.
      - alert: PsmgateUnitVanished
        expr: psmgate_health_findings{code="unit_vanished"} > 0
        labels: {severity: critical}
        annotations:
          summary: 'A unit on {{ $labels.instance }} has vanished'
          remedy: See dmesg and lspci.
      - alert: PsmgateStorageFault
        expr: psmgate_health_findings{code=~"export_.*|journal_.*"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'An export or the journal on {{ $labels.instance }} is at fault: {{ $labels.code }}'
          remedy: GET /v1/health names it, and gives the remedy.
      - alert: PsmgateRateDegraded
        expr: psmgate_health_findings{code="rate_degraded"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'A link on {{ $labels.instance }} runs below its rate'
          remedy: GET /v1/health names the port. Reseat or replace its cable.
      - alert: PsmgatePcieDegraded
        expr: >
          psmgate_unit_pcie_lanes < psmgate_unit_pcie_max_lanes or
          psmgate_unit_pcie_transfers_per_second < psmgate_unit_pcie_max_transfers_per_second
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.device }} on {{ $labels.instance }} has a degraded PCIe link'
          remedy: Check the slot and the BIOS settings.
      - alert: PsmgateErrorsRising
        expr: >
          increase(psmgate_port_errors_received_total[10m]) > 1 or
          increase(psmgate_symbol_error_total[10m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.device }} port {{ $labels.port }} on {{ $labels.instance }} receives damaged packets'
          remedy: Reseat or replace the cable.
      - alert: PsmgateContextsExhausted
        expr: psmgate_unit_contexts_free == 0 and on (instance) psmgate_lanes_waiting > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.device }} on {{ $labels.instance }} has no free context, and transfers wait'
          remedy: GET /v1/units/{name}/contexts names the holders.
      - alert: PsmgateCongestion
        expr: avg_over_time(psmgate_port_congested[5m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.device }} port {{ $labels.port }} on {{ $labels.instance }} is congested'
          remedy: Look for many senders to one receiver, or a slow link on the path.
      - alert: PsmgateUnitHot
        expr: psmgate_unit_temperature_celsius >= psmgate_unit_temperature_high_celsius
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.device }} on {{ $labels.instance }} is too hot'
          remedy: Check the fans and the air flow.
      - alert: PsmgateStaleData
        expr: psmgate_health_findings{code="stale_data"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: 'A unit on {{ $labels.instance }} answers no read'
          remedy: See dmesg for messages from its driver.
      - alert: PsmgateTransfersFailing
        expr: increase(psmgate_transfers_total{state="failed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: 'Transfers from {{ $labels.instance }} have failed'
          remedy: GET /v1/transfers lists their errors.
      - alert: PsmgateLanesFailing
        expr: increase(psmgate_lanes_failed_total[10m]) > 3
        labels: {severity: warning}
        annotations:
          summary: 'Lanes of {{ $labels.instance }} keep failing'
          remedy: Run GET /v1/doctor?peer= for the peer that the log names.
      - alert: PsmgateCorruptChunks
        expr: increase(psmgate_lane_corrupt_chunks_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: 'Checksums on {{ $labels.instance }} have caught corrupt data'
          remedy: The chunks were sent again. Check the memory and the adapters of both ends.
