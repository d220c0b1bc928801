// The word of CallStatus, as call_status.h describes it, and the SIGURG that goes with it.
#define IN_CALL 1
#define KICKED 2
#define RETAKEN 4
#define ONE_CALL 8

byte status;
bool signal_pending;
