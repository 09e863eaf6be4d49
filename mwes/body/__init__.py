"""Named points to the common body: its joints, up axis, units, rate and gaps."""
