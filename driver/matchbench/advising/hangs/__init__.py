"""Why a job did not finish: what each thread waited for, the cause of that, and its telling."""
