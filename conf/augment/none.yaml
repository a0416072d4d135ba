# Train on the windows as they are.
{}
