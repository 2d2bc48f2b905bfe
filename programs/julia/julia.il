; julia.cu in AMD IL. cb0[0] holds the width, the height and the limit, and cb1[0] the constant.
il_cs_2_0
dcl_cb cb0[1]
dcl_cb cb1[1]
dcl_arena_uav_id(0)                     ; the image
dcl_raw_uav_id(1)                       ; the steps of each row
dcl_literal l0, 1, 2, 3, 4
dcl_literal l1, 3.2, 4.0, 255.0, 0.5
dcl_literal l2, 2.2, 1.25, 0.0, 0.0     ; the slopes of red and green
dcl_literal l3, -0.55, -0.12, 0.1, 0.0  ; where red, green and blue start

uge r0.xy__, vAbsTid, cb0[0]
ior r0.x___, r0.x, r0.y
ret_logicalnz r0.x

; r1.xy is the point, with y upwards.
ushr r0.xy__, cb0[0], l0.x
iadd r1.xy__, vAbsTid.xy_neg(y), r0.xy_neg(x)
itof r1.xy__, r1
itof r0.x_z_, cb0[0]
div_zeroop(infinity) r0.x___, l1.x, r0.x
mul_ieee r1.xy__, r1, r0.x

; r2.x counts the steps.
mov r2, r2.0
mov r2._y__, cb0[0].z
mov r4.xy__, cb1[0]
whileloop
    uge r3.x___, r2.x, r2.y
    break_logicalnz r3.x
    mul_ieee r3.xy__, r1, r1
    add r3.__z_, r3.x, r3.y
    breakc_relop(gt) r3.z, l1.y
    mul_ieee r1._y__, r1.x_x2, r1.y
    sub r1.x___, r3.x, r3.y
    add r1.xy__, r1, r4
    iadd r2.x___, r2.x, l0.x
endloop
umul r3.x___, vAbsTid.y, l0.w
uav_add_id(1) r3.x, r2.x

; r3.x is the heat, and r5.xyz the colour.
itof r3.x___, r2.x
div_zeroop(infinity) r3.x___, r3.x, r0.z
sqrt_vec r3.x___, r3.x
fma_sat r5.xy__, r3.x, l2, l3
mul_ieee r3._y__, r3.x, l1.x
mul_ieee r3._y__, r3.y, r3.x_invert
fma r3._y__, r3.x_invert, r3.y, l3.z
mul_ieee r3.__z_, r3.x, r3.x
fma_sat r5.__z_, r3.z, l1.w, r3.y
mul_ieee r5.xyz_, r5, l1.z
ftou r5.xyz_, r5

umad r6.x___, vAbsTid.y, cb0[0].x, vAbsTid.x
umad r6.xyz_, r6.x, l0.z, l0.0xy
uav_arena_store_id(0)_size(byte) r6.x, r5.x
uav_arena_store_id(0)_size(byte) r6.y, r5.y
uav_arena_store_id(0)_size(byte) r6.z, r5.z
end
