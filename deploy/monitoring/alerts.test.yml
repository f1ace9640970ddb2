# promtool test rules alerts.test.yml
# Each fault begins in the tenth minute: its alert is quiet before, and fires after.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{instance="n1", job="psmgate"}', values: 1x9 0x10}
    alert_rule_test:
      - {alertname: PsmgateDown, eval_time: 9m}
      - alertname: PsmgateDown
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, job: psmgate}
            exp_annotations:
              summary: The gateway on n1 does not answer
              remedy: See its log.
  - interval: 1m
    input_series:
      - {series: 'psmgate_port_active{instance="n1", device="hfi1_0", port="1"}', values: 1x9 0x10}
      - {series: 'psmgate_port_active{instance="n1", device="hfi1_1", port="1"}', values: 0x20}
    alert_rule_test:
      - {alertname: PsmgateLinkDown, eval_time: 9m}
      - alertname: PsmgateLinkDown
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, device: hfi1_0, port: '1'}
            exp_annotations:
              summary: hfi1_0 port 1 on n1 has gone down
              remedy: Check the cable, the switch port and the subnet manager.
  - interval: 1m
    input_series:
      - {series: 'psmgate_link_downed_total{instance="n1", device="hfi1_0", port="1"}', values: 7x9 8+1x10}
    alert_rule_test:
      - {alertname: PsmgateLinkFlapping, eval_time: 9m}
      - alertname: PsmgateLinkFlapping
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, device: hfi1_0, port: '1'}
            exp_annotations:
              summary: hfi1_0 port 1 on n1 keeps going down
              remedy: Reseat or replace the cable.
  - interval: 1m
    input_series:
      - {series: 'psmgate_health_findings{instance="n1", code="unit_vanished"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: PsmgateUnitVanished, eval_time: 9m}
      - alertname: PsmgateUnitVanished
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, code: unit_vanished}
            exp_annotations:
              summary: A unit on n1 has vanished
              remedy: See dmesg and lspci.
  - interval: 1m
    input_series:
      - {series: 'psmgate_health_findings{instance="n1", code="export_hung"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: PsmgateStorageFault, eval_time: 9m}
      - alertname: PsmgateStorageFault
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, code: export_hung}
            exp_annotations:
              summary: 'An export or the journal on n1 is at fault: export_hung'
              remedy: GET /v1/health names it, and gives the remedy.
  - interval: 1m
    input_series:
      - {series: 'psmgate_health_findings{instance="n1", code="rate_degraded"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: PsmgateRateDegraded, eval_time: 9m}
      - alertname: PsmgateRateDegraded
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, code: rate_degraded}
            exp_annotations:
              summary: A link on n1 runs below its rate
              remedy: GET /v1/health names the port. Reseat or replace its cable.
  - interval: 1m
    input_series:
      - {series: 'psmgate_unit_pcie_lanes{instance="n1", device="hfi1_0"}', values: 16x9 8x10}
      - {series: 'psmgate_unit_pcie_max_lanes{instance="n1", device="hfi1_0"}', values: 16x20}
    alert_rule_test:
      - {alertname: PsmgatePcieDegraded, eval_time: 9m}
      - alertname: PsmgatePcieDegraded
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, device: hfi1_0}
            exp_annotations:
              summary: hfi1_0 on n1 has a degraded PCIe link
              remedy: Check the slot and the BIOS settings.
  - interval: 1m
    input_series:
      - {series: 'psmgate_port_errors_received_total{instance="n1", device="hfi1_0", port="1"}', values: 50x9 55+5x10}
    alert_rule_test:
      - {alertname: PsmgateErrorsRising, eval_time: 9m}
      - alertname: PsmgateErrorsRising
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, device: hfi1_0, port: '1'}
            exp_annotations:
              summary: hfi1_0 port 1 on n1 receives damaged packets
              remedy: Reseat or replace the cable.
  - interval: 1m
    input_series:
      - {series: 'psmgate_unit_contexts_free{instance="n1", device="hfi1_0"}', values: 0x20}
      - {series: 'psmgate_lanes_waiting{instance="n1"}', values: 0x9 2x10}
    alert_rule_test:
      - {alertname: PsmgateContextsExhausted, eval_time: 9m}
      - alertname: PsmgateContextsExhausted
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, device: hfi1_0}
            exp_annotations:
              summary: hfi1_0 on n1 has no free context, and transfers wait
              remedy: GET /v1/units/{name}/contexts names the holders.
  - interval: 1m
    input_series:
      - {series: 'psmgate_port_congested{instance="n1", device="hfi1_0", port="1"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: PsmgateCongestion, eval_time: 9m}
      - alertname: PsmgateCongestion
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, device: hfi1_0, port: '1'}
            exp_annotations:
              summary: hfi1_0 port 1 on n1 is congested
              remedy: Look for many senders to one receiver, or a slow link on the path.
  - interval: 1m
    input_series:
      - {series: 'psmgate_unit_temperature_celsius{instance="n1", device="hfi1_0"}', values: 50x9 97x10}
      - {series: 'psmgate_unit_temperature_high_celsius{instance="n1", device="hfi1_0"}', values: 95x20}
    alert_rule_test:
      - {alertname: PsmgateUnitHot, eval_time: 9m}
      - alertname: PsmgateUnitHot
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, device: hfi1_0}
            exp_annotations:
              summary: hfi1_0 on n1 is too hot
              remedy: Check the fans and the air flow.
  - interval: 1m
    input_series:
      - {series: 'psmgate_health_findings{instance="n1", code="stale_data"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: PsmgateStaleData, eval_time: 9m}
      - alertname: PsmgateStaleData
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, code: stale_data}
            exp_annotations:
              summary: A unit on n1 answers no read
              remedy: See dmesg for messages from its driver.
  - interval: 1m
    input_series:
      - {series: 'psmgate_transfers_total{instance="n1", state="failed"}', values: 3x9 4x10}
    alert_rule_test:
      - {alertname: PsmgateTransfersFailing, eval_time: 9m}
      - alertname: PsmgateTransfersFailing
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, state: failed}
            exp_annotations:
              summary: Transfers from n1 have failed
              remedy: GET /v1/transfers lists their errors.
  - interval: 1m
    input_series:
      - {series: 'psmgate_lanes_failed_total{instance="n1"}', values: 0x9 1+1x10}
    alert_rule_test:
      - {alertname: PsmgateLanesFailing, eval_time: 9m}
      - alertname: PsmgateLanesFailing
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1}
            exp_annotations:
              summary: Lanes of n1 keep failing
              remedy: Run GET /v1/doctor?peer= for the peer that the log names.
  - interval: 1m
    input_series:
      - {series: 'psmgate_lane_corrupt_chunks_total{instance="n1"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: PsmgateCorruptChunks, eval_time: 9m}
      - alertname: PsmgateCorruptChunks
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1}
            exp_annotations:
              summary: Checksums on n1 have caught corrupt data
              remedy: The chunks were sent again. Check the memory and the adapters of both ends.
