"""What a person does with a batch's work once it is there."""
