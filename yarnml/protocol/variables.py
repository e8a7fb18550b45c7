"""The variables that a task's own process reads. They stand apart so that importing `yarnml.task` loads little."""

AGENT_SOCKET = "YARNML_AGENT"  # the path at which the task's agent listens
PARAMS = "YARNML_PARAMS"
