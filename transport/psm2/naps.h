/*
 * libpsm2 spins while it waits for the peer to connect or to let go. Where cores are short, that
 * takes them from the very processes that it waits for, and from jobs. So for the time of such a
 * call, a timer interrupts the calling thread and makes it sleep. For the progress thread.
 */
#pragma once

void naps_begin(void);
void naps_end(void);
