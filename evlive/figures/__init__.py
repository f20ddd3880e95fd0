"""Pictures for people: display levels, crops, labels and strips. Nothing here needs Qt."""
