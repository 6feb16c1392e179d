// One character in a name, a header or a body can reverse all the text after it, so that 120 reads as 021. The broker's
// sentences quote such text too, so these characters are escaped wherever any text is rendered.
import { options, type VNode } from 'preact';
import { escapeOf } from '../components/format.ts';

const DIRECTION_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;

function escaped(child: unknown): unknown {
  if (Array.isArray(child)) return child.map(escaped);
  return typeof child === 'string' ? child.replace(DIRECTION_CONTROLS, escapeOf) : child;
}

export function escapeDirectionControls(): void {
  options.vnode = ({ props }: VNode<{ children?: unknown }>) => {
    if (props.children) props.children = escaped(props.children) as VNode;
  };
}
