"""What a skilled user would write without Onefold: a script for each library, run in the race's folder."""
