/* A rank of a job: opens a PSM2 endpoint, says so, and keeps it until it is killed. */
#include <psm2.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    int major = PSM2_VERNO_MAJOR, minor = PSM2_VERNO_MINOR;
    psm2_uuid_t key = {1};
    psm2_ep_t endpoint;
    psm2_epid_t epid;
    if (psm2_init(&major, &minor) != PSM2_OK ||
        psm2_ep_open(key, NULL, &endpoint, &epid) != PSM2_OK)
        return 1;
    puts("holding");
    fflush(stdout);
    pause();
    return 0;
}
