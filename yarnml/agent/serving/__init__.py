"""What the agent of a service's replica does besides. No other agent imports it."""
