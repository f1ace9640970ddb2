/* The gateway's own endpoints, as entries named psmgate/<node>/<pid>. For the names loop. */
#pragma once

/* Makes the registry match the lanes. Call it before a read that could show an endpoint. */
void endpoints_refresh(void);
void endpoints_stop(void);
