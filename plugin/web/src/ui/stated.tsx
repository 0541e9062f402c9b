// Fields for what a capture does not say of its chips and its model.

import { amend, useAddress } from "./address";
import { NumberField } from "./parts";

const FIELDS = {
  peak_tflops: { label: "Peak TFLOP/s", unit: 1 },
  peak_hbm_gb_per_s: { label: "Peak memory GB/s", unit: 1 },
  step_flops: { label: "TFLOP a step", unit: 1e12 },
  capacity: { label: "Capacity (GiB)", unit: 2 ** 30 },
};

/** Each is for one device, and holds on every page of the run. */
export function StatedFields({ keys }: { keys: (keyof typeof FIELDS)[] }) {
  const address = useAddress();
  const field = (key: keyof typeof FIELDS) => {
    const { label, unit } = FIELDS[key];
    const text = (value: number) => String(unit > 1 ? Math.ceil(value * unit) : value);
    return (
      <NumberField
        key={key}
        label={label}
        value={address[key] ? Number((Number(address[key]) / unit).toPrecision(6)) : undefined}
        onChange={(value) => amend({ [key]: value === undefined ? "" : text(value) })}
      />
    );
  };
  return (
    <div class="toolbar">
      {keys.map(field)}
      <span class="hint">For one device. What you state here holds on every page.</span>
    </div>
  );
}
