/* What a node does for the gateway that drives a link test. */
#pragma once

/* Gives a `struct readiness`, or fails if the node is drained or a job holds it. */
#define CALL_READY "linktest.ready"
/* Takes {peer, kind, rail}, and gives what lanes_measure does. */
#define CALL_MEASURE "linktest.measure"

/* During start-up. */
void linktest_offer_calls(void);
