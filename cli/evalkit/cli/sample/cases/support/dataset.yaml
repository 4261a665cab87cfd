description: Questions about orders and refunds, for the sample agent.
