! Arrays and a derived type, for an editor to open. No MPI.
program grid
  implicit none
  type :: cell
    integer :: id
    real :: mass(2)
  end type
  real(8), allocatable :: u(:, :), spare(:)
  type(cell) :: cells(2)
  integer :: i, j

  allocate(u(0:2, 5:6))
  do j = 5, 6
    do i = 0, 2
      u(i, j) = 10*i + j
    end do
  end do
  cells = [cell(1, [1.5, 2.5]), cell(2, [3.5, 4.5])]
  print '(f5.1, f5.1)', u(2, 6), cells(2)%mass(1) ! @ready
end program
